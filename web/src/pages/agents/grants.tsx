import type { Def } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { ActionButton } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Failure } from "../../ui/status.tsx";
import { LIVE } from "./queries.ts";
import { withLabels } from "./reach-words.ts";

const useRequests = (noteId: string) => useApi("/api/agent-defs/{noteId}/requests", { path: { noteId }, ...LIVE });

export function RefusedHosts({ def: { noteId, name, pending } }: { def: Def }) {
  const { data, error } = useRequests(noteId);
  if (!data?.refusedHosts.length) return <Failure error={error} />;
  return (
    <Card title="Hosts it was refused">
      {pending.includes("egress") && <p className="soft">Allowing one declines the hosts that are asked for above.</p>}
      <Items>
        {/* By name, so that a new refusal of an old host moves no button. */}
        {data.refusedHosts
          .toSorted((one, other) => one.target.localeCompare(other.target))
          .map(({ target, reason, at }) => (
            <Item
              key={target}
              title={<code>{target}</code>}
              actions={
                <ActionButton
                  small
                  aria-label={`Allow ${target}`}
                  action={() => api("POST", "/api/agents/{name}/egress", { path: { name }, body: { host: target } })}
                >
                  Allow
                </ActionButton>
              }
            >
              <p className="soft small">
                <Time at={at} /> · {withLabels(reason)}
              </p>
            </Item>
          ))}
      </Items>
    </Card>
  );
}

export function AllowedTools({ def: { noteId, name }, asks }: { def: Def; asks: boolean }) {
  const { data } = useRequests(noteId);
  if (!data || (data.allowedTools.length === 0 && !asks)) return null;
  return (
    <Card title="Always allowed">
      <Items empty="A rule shows here once you answer a request with Always allow.">
        {data.allowedTools.map((tool) => (
          <Item
            key={tool}
            title={<code>{tool}</code>}
            actions={
              <ActionButton
                small
                aria-label={`Ask again for ${tool}`}
                action={() => api("DELETE", "/api/agents/{name}/allowed-tools/{tool}", { path: { name, tool } })}
              >
                Ask again
              </ActionButton>
            }
          />
        ))}
      </Items>
    </Card>
  );
}
