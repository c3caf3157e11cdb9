import "./first-run.css";
import { useNavigate } from "@tanstack/react-router";
import { Check } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api } from "../api/client.ts";
import { useAction, useApi } from "../api/hooks.ts";
import { useFirstAgent } from "../pages/agents/first-agent.ts";
import { Button } from "../ui/button.tsx";
import { Field } from "../ui/field.tsx";
import { Page } from "../ui/page.tsx";
import { Failure, Loading, Notice } from "../ui/status.tsx";
import { useStored } from "../ui/stored.ts";

const CREDENTIALS = "/api/credentials/claude";

/** Shows `page`, unless Tandem has neither a key nor a conversation yet. */
export function UnlessFirstRun({ page }: { page: ReactNode }) {
  const [skipped, setSkipped] = useStored("first-run-skipped");
  const credentials = useApi(CREDENTIALS);
  const hasNoKey = credentials.data?.defaultSet === false && credentials.data.channels.length === 0;
  const threads = useApi("/api/threads", { query: { limit: 1 }, enabled: hasNoKey });
  if (skipped) return page;
  if (credentials.isLoading || threads.isLoading) return <Loading />;
  return hasNoKey && threads.data?.threads.length === 0 ? <FirstRun onSkip={() => setSkipped("yes")} /> : page;
}

function FirstRun({ onSkip }: { onSkip(): void }) {
  const first = useFirstAgent();
  return (
    <Page title="Welcome to Tandem" lead="Three steps, and the first is done.">
      <ol className="steps plain-list">
        <li className="done">
          <span className="step-mark">
            <Check aria-label="Done" />
          </span>
          <h2>Open your link</h2>
          <p className="soft">This browser is signed in.</p>
        </li>
        <li aria-current="step">
          <span className="step-mark">2</span>
          <h2>Paste a key</h2>
          <KeyForm onSkip={onSkip} />
        </li>
        <li>
          <span className="step-mark">3</span>
          <h2>Get your first reply</h2>
          <p className="soft">An agent is ready for you, in a sandbox of its own. {first?.notes}</p>
        </li>
      </ol>
    </Page>
  );
}

function KeyForm({ onSkip }: { onSkip(): void }) {
  const navigate = useNavigate();
  const [token, setToken] = useState("");
  const save = useAction(async ({ token, unchecked }: { token: string; unchecked?: boolean }) => {
    if (!unchecked) {
      const { finding } = await api("POST", "/api/credentials/check", { body: { token } });
      if (finding.status !== "ok") return finding;
    }
    await api("POST", CREDENTIALS, { body: { token } });
    await navigate({ to: "/chat" });
  });
  const finding = save.data;
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        save.mutate({ token });
      }}
    >
      <Field
        label="Anthropic API key or Claude token"
        hint={
          <>
            Make a key in the Claude Console, or a token for your subscription with <code>claude setup-token</code>.
            Tandem stores it encrypted, and agents never see it.
          </>
        }
      >
        <input
          type="password"
          autoComplete="off"
          placeholder="sk-ant-…"
          required
          value={token}
          onChange={({ target, nativeEvent }) => {
            setToken(target.value);
            const isPasted = nativeEvent instanceof InputEvent && nativeEvent.inputType === "insertFromPaste";
            if (isPasted) save.mutate({ token: target.value });
            else save.reset();
          }}
        />
      </Field>
      <Failure error={save.error} />
      {finding?.status === "fail" && (
        <Notice tone="bad">
          {finding.detail} {finding.fix}
        </Notice>
      )}
      {finding?.status === "warn" && <Notice tone="warn">{finding.detail}</Notice>}
      <div className="row">
        <Button type="submit" variant="primary" busy={save.isPending}>
          {save.isPending ? "Checking…" : "Check and save"}
        </Button>
        {finding?.status === "warn" && (
          <Button onClick={() => save.mutate({ token, unchecked: true })}>Save anyway</Button>
        )}
        <Button variant="quiet" onClick={onSkip}>
          Not now
        </Button>
      </div>
    </form>
  );
}
