import "./agents.css";
import { useEffect, useState } from "react";
import type { BegunSignIn, ListedMcpServer, SignInOptions } from "../../../../src/core/mcp-servers.ts";
import { ApiError, api } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { CopyButton } from "../../ui/copy-button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Form, VERBATIM } from "../../ui/form.tsx";
import { Item } from "../../ui/items.tsx";
import { Badge, Failure, Loading, Notice } from "../../ui/status.tsx";
import { useMcpServers } from "./queries.ts";

export const pathOf = ({ agent, name }: ListedMcpServer) => ({ name: agent, server: name });

/** For Home: a sign-in that no longer works. */
export function LapsedSignInItem({ server }: { server: ListedMcpServer }) {
  return (
    <Item
      title={
        <>
          <Badge tone="bad">Sign-in</Badge>
          {server.agent} needs a new sign-in to {server.name}
        </>
      }
      actions={<SignInButton server={server} />}
    >
      <p className="soft small">{server.problem}</p>
    </Item>
  );
}

interface SignInProps {
  /** From a live list, which is how the dialog learns that the browser has come back. */
  server: ListedMcpServer;
  onSignedIn?(): void;
}

export function SignInButton({ server, onSignedIn }: SignInProps) {
  const { agent, name, attempt } = server;
  const isWorking = server.access !== "none" && !server.problem;
  const label = isWorking && server.access === "sign-in" ? "Sign in again" : "Sign in";
  const [isOpen, setOpen] = useState(false);
  const begin = useAction((body: SignInOptions) =>
    api("POST", "/api/agents/{name}/mcp-servers/{server}/sign-in", { path: pathOf(server), body }),
  );
  const isDone = isOpen && begin.isSuccess && !attempt && server.access === "sign-in";
  useEffect(() => {
    if (!isDone) return;
    setOpen(false);
    onSignedIn?.();
  }, [isDone, onSignedIn]);

  function open() {
    begin.mutate({});
    setOpen(true);
  }

  return (
    <>
      <Button
        small
        variant={isWorking ? undefined : "primary"}
        aria-label={`${label}: ${name} for ${agent}`}
        onClick={open}
      >
        {label}
      </Button>
      {isOpen && (
        <Dialog title={`Sign in to ${name}`} isMenu onClose={() => setOpen(false)}>
          {begin.isPending && <Loading />}
          <Failure error={begin.error} />
          {begin.data &&
            (attempt?.error ? (
              <>
                <Notice tone="bad">{attempt.error}</Notice>
                <div className="row">
                  <Button onClick={() => begin.mutate(begin.variables ?? {})}>Begin again</Button>
                </div>
              </>
            ) : (
              <Begun agent={agent} {...begin.data} />
            ))}
          <OwnOptions
            isNeeded={begin.error instanceof ApiError && begin.error.code === "mcp_client_needed"}
            busy={begin.isPending}
            onSubmit={begin.mutate}
          />
        </Dialog>
      )}
    </>
  );
}

function Begun({ agent, url, redirectUri, sharedWith }: BegunSignIn & { agent: string }) {
  const [address, setAddress] = useState("");
  const finish = useAction(() => api("POST", "/api/mcp-sign-in", { body: { address } }));
  return (
    <>
      <p>
        {agent} will act as you there, for everyone who may use it
        {sharedWith.length > 0 && `, such as ${new Intl.ListFormat("en").format(sharedWith)}`}.
      </p>
      <div className="row">
        <a className="button primary mcp-continue" href={url} target="_blank" rel="noreferrer">
          Continue at {new URL(url).hostname}
        </a>
      </div>
      <details className="fold" open={new URL(redirectUri).origin !== location.origin}>
        <summary>If it ends on a page that does not load</summary>
        <Form onSubmit={() => finish.mutate()}>
          <Field label="That page’s address" hint="Copy all of it from the browser’s address bar.">
            <input required {...VERBATIM} value={address} onChange={({ target }) => setAddress(target.value)} />
          </Field>
          <Failure error={finish.error} />
          <div className="row">
            <Button type="submit" busy={finish.isPending}>
              Finish
            </Button>
          </div>
        </Form>
      </details>
    </>
  );
}

function OwnOptions(props: { isNeeded: boolean; busy: boolean; onSubmit(options: SignInOptions): void }) {
  const { isNeeded, busy, onSubmit } = props;
  const { values, bind } = useChanges({ clientId: "", clientSecret: "", scope: "" });
  const redirectUri = useMcpServers().data?.redirectUri ?? "";
  const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value.trim()));
  return (
    <details className="fold" open={isNeeded}>
      <summary>Use your own OAuth app, or other permissions</summary>
      <Form onSubmit={() => onSubmit(given)}>
        <p className="soft small mcp-server">
          The app’s redirect address is <code>{redirectUri}</code>{" "}
          <CopyButton text={redirectUri} label="Copy the redirect address" />
        </p>
        <Field label="Client ID">
          <input required={isNeeded || Boolean(given.clientSecret)} {...VERBATIM} {...bind("clientId")} />
        </Field>
        <Field label="Client secret" hint="Only if the app has one.">
          <input type="password" {...VERBATIM} {...bind("clientSecret")} />
        </Field>
        <Field
          label="Permissions"
          hint="Its scopes, separated by spaces. Leave it empty for those that the server names."
        >
          <input {...VERBATIM} {...bind("scope")} />
        </Field>
        <div className="row">
          <Button type="submit" variant={isNeeded ? "primary" : undefined} busy={busy}>
            Use these
          </Button>
        </div>
      </Form>
    </details>
  );
}
