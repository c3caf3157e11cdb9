import { useState } from "react";
import type { ListedMcpServer, McpTool } from "../../../../src/core/mcp-servers.ts";
import { api } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { plural, Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Failure } from "../../ui/status.tsx";
import { pathOf, SignInButton } from "./mcp-sign-in.tsx";
import { useMcpServers } from "./queries.ts";
import { MCP, SecretActions, TokenDialog } from "./secrets.tsx";

const ACCESS = { token: "Token stored", hub: "Token from the hub", "sign-in": "Signed in" };

/** An agent's remote MCP servers, and the secrets that are left over from servers it no longer has. */
export function McpServers({ agent }: { agent: string }) {
  const { data, error } = useMcpServers();
  const servers = data?.servers.filter((server) => server.agent === agent) ?? [];
  if (servers.length === 0) return <Failure error={error} />;
  return (
    <Card title="Remote MCP servers">
      <p className="soft">Tandem keeps the sign-in or the token, and adds it to each call. The agent never sees it.</p>
      <Items>
        {servers.map((server) => (
          <ServerItem key={`${server.name} ${server.url}`} server={server} />
        ))}
      </Items>
    </Card>
  );
}

function ServerItem({ server }: { server: ListedMcpServer }) {
  const { agent, name, url, access, problem, signedInAt, hasToken, hasSignIn } = server;
  const [isEditing, setEditing] = useState(false);
  const test = useAction(() => api("POST", "/api/agents/{name}/mcp-servers/{server}/test", { path: pathOf(server) }));
  const isSignedIn = access === "sign-in" && !problem;
  async function signOut() {
    await api("DELETE", "/api/agents/{name}/mcp-servers/{server}/sign-in", { path: pathOf(server) });
    test.reset();
  }
  return (
    <Item
      title={
        <>
          {name}
          {problem ? (
            <Badge tone="bad">Needs a new sign-in</Badge>
          ) : (
            access !== "none" && <Badge tone="good">{ACCESS[access]}</Badge>
          )}
        </>
      }
    >
      <div className="stack mcp-server">
        <p className="soft small">
          {url ?? "The agent no longer has this server."}
          {isSignedIn && signedInAt && (
            <>
              {" "}
              · Since <Time at={signedInAt} />
            </>
          )}
        </p>
        {problem && <p className="small">{problem}</p>}
        <div className="row">
          {url && (
            <>
              <SignInButton server={server} onSignedIn={() => test.mutate()} />
              <Button small aria-label={`Test ${name}`} busy={test.isPending} onClick={() => test.mutate()}>
                {test.isPending ? "Testing…" : "Test"}
              </Button>
            </>
          )}
          {hasSignIn && (
            <ConfirmButton
              small
              aria-label={`Sign out of ${name}`}
              title={`Sign out of ${name}?`}
              detail={`${agent} loses its access at once.`}
              confirm="Sign out"
              action={signOut}
            >
              Sign out
            </ConfirmButton>
          )}
          {hasToken ? (
            <SecretActions route={MCP} agent={agent} name={name} what="token" onReplace={() => setEditing(true)} />
          ) : (
            url &&
            !isSignedIn && (
              <Button small aria-label={`Add a token for ${name}`} onClick={() => setEditing(true)}>
                Add a token
              </Button>
            )
          )}
        </div>
        <Failure error={test.error} />
        {test.data && <Tools tools={test.data.tools} />}
      </div>
      {isEditing && (
        <TokenDialog
          agent={agent}
          name={name}
          taken={hasToken ? [name] : []}
          onClose={() => {
            setEditing(false);
            test.reset();
          }}
        />
      )}
    </Item>
  );
}

function Tools({ tools }: { tools: McpTool[] }) {
  if (tools.length === 0) return <p role="status">It works, and has no tools.</p>;
  return (
    <details className="fold" open={tools.length <= 12}>
      <summary>
        <span role="status">It works, and has {plural(tools.length, "tool")}</span>
      </summary>
      <ul className="plain-list mcp-tools">
        {tools.map(({ name, description }) => (
          <li key={name}>
            <code>{name}</code> <span className="soft small">{description}</span>
          </li>
        ))}
      </ul>
    </details>
  );
}
