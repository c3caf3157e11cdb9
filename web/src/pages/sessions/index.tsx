import "./sessions.css";
import { Link, useParams } from "@tanstack/react-router";
import type { SessionsOverview } from "../../../../src/http/api/shapes.ts";
import { useApi } from "../../api/hooks.ts";
import { CodeBlock } from "../../ui/code-block.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Badge, Loaded, Notice } from "../../ui/status.tsx";
import { LIVE } from "../agents/queries.ts";
import { Clients } from "../config/clients.tsx";
import { Queue } from "./queue.tsx";

const STAY_ON_DUTY = "Wait for messages with next-message, answer each with reply, and keep waiting.";

export function SessionsPage() {
  const { channel } = useParams({ from: "/sessions/$channel" });
  const query = useApi("/api/channels/{channel}/sessions", { path: { channel }, ...LIVE });
  return (
    <Page
      title={`Sessions on ${channel}`}
      lead="Claude Code sessions of your own. They run outside Tandem’s sandbox."
      actions={
        <Link className="button" to="/chat/$channel" params={{ channel }}>
          Open the chat
        </Link>
      }
    >
      <Loaded query={query}>
        {(overview) => (
          <>
            {!overview.attached && (
              <Notice tone="warn">
                Tandem answers this channel itself, so a session gets no messages. To change that, set “Who runs it” on
                the agent’s page.
              </Notice>
            )}
            <Connect {...overview} />
            <Connected sessions={overview.sessions} />
            <Queue channel={channel} {...overview} />
            <Card title="Let in">
              <Clients channel={channel} />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Connect({ connect, signIn }: Pick<SessionsOverview, "connect" | "signIn">) {
  return (
    <Card title="Connect">
      <div className="connect-steps stack">
        <CodeBlock label="1. Add this channel to Claude Code" code={connect} />
        <CodeBlock label="2. Sign in" code={signIn.join("\n")} />
        <CodeBlock label="3. Tell the session" code={STAY_ON_DUTY} />
      </div>
    </Card>
  );
}

function Connected({ sessions }: Pick<SessionsOverview, "sessions">) {
  return (
    <Card title="Connected">
      <Items empty="No session is connected.">
        {sessions.map(({ id, client, via, answers, connectedAt }) => (
          <Item
            key={id}
            title={client}
            actions={<Badge tone={answers ? "good" : "plain"}>{answers ? "Answers" : "Only watches"}</Badge>}
          >
            <p className="soft small">
              {via === "mcp" ? "Over MCP" : "Through the bridge"} · Since <Time at={connectedAt} />
            </p>
          </Item>
        ))}
      </Items>
    </Card>
  );
}
