import { Link, useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { type FormEvent, useState } from "react";
import type { TerminalMode } from "../../../../src/core/ports/terminal.ts";
import { api } from "../../api/client.ts";
import { useAction, useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Field } from "../../ui/field.tsx";
import { Time } from "../../ui/format.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Empty, Failure, Loaded, Notice } from "../../ui/status.tsx";
import { EndButton } from "./end-button.tsx";
import { MODES } from "./modes.ts";

const MODE_NAMES = Object.keys(MODES) as TerminalMode[];

export function Chooser() {
  const agents = useApi("/api/agents");
  return (
    <Page title="Terminal" lead="Look over an agent's shoulder, or take the keyboard, inside its own sandbox.">
      <OpenTerminals />
      <Loaded query={agents}>
        {({ agents }) =>
          agents.length > 0 ? (
            <OpeningForm
              names={agents.map(({ name }) => name)}
              withCheckouts={agents.flatMap(({ name, checkout }) => (checkout === "per-thread" ? name : []))}
            />
          ) : (
            <Empty title="No agents yet">
              <Link to="/agents/new">Create an agent</Link>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function OpeningForm({ names, withCheckouts }: Record<"names" | "withCheckouts", string[]>) {
  const navigate = useNavigate();
  const { agent: linkedAgent } = useParams({ strict: false });
  const linked = useSearch({ strict: false });
  const [chosenAgent, setAgent] = useState(linkedAgent);
  const [mode, setMode] = useState(MODE_NAMES.find((name) => name === linked.mode) ?? "watch");
  const [chosenThread, setThread] = useState(linked.thread);

  const agent = names.find((name) => name === chosenAgent) ?? names[0] ?? "";
  const recent = useApi("/api/threads", { query: { limit: 1000 } });
  const threads = recent.data?.threads.filter((thread) => thread.agent === agent);
  const needsThread = mode === "take-over" || (mode === "shell" && withCheckouts.includes(agent));
  const takesThread = needsThread || mode === "watch";
  const thread = threads?.find(({ id }) => id === chosenThread) ?? (needsThread ? threads?.[0] : undefined);
  const lacksThread = needsThread && threads?.length === 0;

  const opening = useAction(() =>
    api("POST", "/api/terminals", {
      body: {
        ...{ agent, mode },
        threadId: takesThread ? thread?.id : undefined,
      },
    }),
  );

  function submit(event: FormEvent) {
    event.preventDefault();
    opening.mutate(undefined, {
      onSuccess: ({ terminal: { id } }) => navigate({ to: "/terminal/$agent", params: { agent }, search: { id } }),
    });
  }

  return (
    <Card title="Open a terminal">
      <form className="stack" onSubmit={submit}>
        {chosenAgent && chosenAgent !== agent && (
          <Notice tone="warn">No agent named {chosenAgent} is in service. Choose another.</Notice>
        )}
        <Field label="Agent">
          <select value={agent} onChange={(event) => setAgent(event.target.value)}>
            {names.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </Field>
        <fieldset className="terminal-modes">
          <legend>What to do</legend>
          {MODE_NAMES.map((name) => (
            <label key={name}>
              <input type="radio" name="mode" checked={mode === name} onChange={() => setMode(name)} />
              <strong>{MODES[name].choice}</strong>
              <span className="small">{MODES[name].detail}</span>
            </label>
          ))}
        </fieldset>
        {takesThread && threads && threads.length > 0 && (
          <Field label="Thread">
            <select value={thread?.id ?? ""} onChange={(event) => setThread(event.target.value)}>
              {mode === "watch" && <option value="">All of its threads</option>}
              {threads.map(({ id, title }) => (
                <option key={id} value={id}>
                  {title}
                </option>
              ))}
            </select>
          </Field>
        )}
        {lacksThread && (
          <p className="soft">
            {agent} has no thread yet.{" "}
            <Link to="/chat/$channel" params={{ channel: agent }}>
              Send it a message
            </Link>{" "}
            first.
          </p>
        )}
        <Failure error={opening.error ?? recent.error} />
        <div className="row">
          <Button type="submit" variant="primary" busy={opening.isPending} disabled={lacksThread}>
            {MODES[mode].start}
          </Button>
        </div>
      </form>
    </Card>
  );
}

function OpenTerminals() {
  const { data } = useApi("/api/terminals", { refetchInterval: 3000 });
  if (!data?.terminals.length) return null;
  return (
    <Card title="Open now">
      <ul className="plain-list stack">
        {data.terminals.map((terminal) => (
          <li key={terminal.id} className="heading-row">
            <div>
              <Link to="/terminal/$agent" params={{ agent: terminal.agent }} search={{ id: terminal.id }}>
                {MODES[terminal.mode].title(terminal.agent)}
              </Link>
              <p className="soft small">
                Since <Time at={terminal.startedAt} />.{" "}
                {terminal.viewers > 0
                  ? "Someone has it open."
                  : "It will soon end by itself, unless you go back to it."}
              </p>
            </div>
            <EndButton terminal={terminal} />
          </li>
        ))}
      </ul>
    </Card>
  );
}
