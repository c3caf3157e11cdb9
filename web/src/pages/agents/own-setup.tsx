import type { Def } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { CodeBlock } from "../../ui/code-block.tsx";
import { ActionButton } from "../../ui/form.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Failure, Notice } from "../../ui/status.tsx";
import { Group, Lines, Text } from "./spec-controls.tsx";

/** The fields of the form. */
export function OwnSetup() {
  return (
    <Group title="Your skills, plugins and name" fields={["skills", "subagents", "commands", "plugins", "gitAuthor"]}>
      <p className="soft small">
        Folders on this machine, one on each line. The agent can read them, and not change them.
      </p>
      <div className="columns pairs">
        <Lines field="skills" placeholder="~/.claude/skills" />
        <Lines field="subagents" placeholder="~/.claude/agents" />
        <Lines field="commands" placeholder="~/.claude/commands" />
        <Lines field="plugins" placeholder="~/plugins" hint="Their hooks and MCP servers run in the sandbox." />
      </div>
      <Text field="gitAuthor" placeholder="Tandem agent" hint="A name and an address: Ada Byron <ada@example.com>" />
    </Group>
  );
}

const Warnings = ({ texts }: { texts: string[] }) =>
  texts.map((text) => (
    <Notice key={text} tone="warn">
      {text}
    </Notice>
  ));

/** What the owner has on the agent's machine, and the agent lacks. */
export function Offers({ def: { noteId } }: { def: Def }) {
  const { data, error } = useApi("/api/agent-defs/{noteId}/offers", { path: { noteId } });
  if (!data?.offers.length && !data?.warnings.length) return <Failure error={error} />;
  return (
    <Card title="From your own set-up">
      <Warnings texts={data.warnings} />
      <Items>
        {data.offers.map(({ id, title, detail }) => (
          <Item
            key={id}
            title={title}
            actions={
              <ActionButton
                small
                aria-label={`Give it: ${title}`}
                action={() => api("POST", "/api/agent-defs/{noteId}/offers", { path: { noteId }, body: { ids: [id] } })}
              >
                Give it
              </ActionButton>
            }
          >
            <p className="soft small">{detail}</p>
          </Item>
        ))}
      </Items>
    </Card>
  );
}

/** The MCP servers and hooks of the agent's workspace. The list is not live, so none can change beneath a press on Approve. */
export function ProjectTools({ def: { noteId } }: { def: Def }) {
  const { data, error } = useApi("/api/agent-defs/{noteId}/project-tools", { path: { noteId } });
  if (!data?.tools.length && !data?.problems.length) return <Failure error={error} />;
  return (
    <Card title="What its folder wants to run">
      <p className="soft">Each runs in the sandbox once you approve it, unasked, until its content changes.</p>
      <Warnings texts={data.problems} />
      <Items>
        {data.tools.map(({ kind, name, file, text, scripts, digest, isApproved }) => {
          const title = kind === "mcp" ? `The MCP server ${name}` : `The ${name} hooks`;
          const verb = isApproved ? "Take back" : "Approve";
          const decide = () =>
            api(isApproved ? "DELETE" : "PUT", "/api/agent-defs/{noteId}/project-tools/{digest}", {
              path: { noteId, digest },
            });
          return (
            <Item
              key={digest}
              title={
                <>
                  {title} <Badge tone={isApproved ? "good" : "warn"}>{isApproved ? "Approved" : "Waits for you"}</Badge>
                </>
              }
            >
              <details className="fold project-tool" open={!isApproved}>
                <summary>{file}</summary>
                <CodeBlock code={text} language="json" />
                {scripts.length > 0 && (
                  <p className="soft small">With these files as they are now: {scripts.join(", ")}</p>
                )}
              </details>
              <div className="row">
                <ActionButton
                  small
                  variant={isApproved ? undefined : "primary"}
                  aria-label={`${verb}: ${title}`}
                  action={decide}
                >
                  {verb}
                </ActionButton>
              </div>
            </Item>
          );
        })}
      </Items>
    </Card>
  );
}
