import type { Def, RefusedHost } from "../../../../src/http/api/shapes.ts";
import { api, path } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { ActionButton } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Failure } from "../../ui/status.tsx";
import { LIVE } from "./queries.ts";

export function RefusedHosts({ def: { name, pending } }: { def: Def }) {
  const { data, error } = useApi<{ hosts: RefusedHost[] }>(path`/api/agents/${name}/refused-hosts`, LIVE);
  if (!data?.hosts.length) return <Failure error={error} />;
  return (
    <Card title="Hosts it was refused">
      {pending.includes("egress") && <p className="soft">Allowing one declines the hosts that are asked for above.</p>}
      <Items>
        {/* By name, so that a new refusal of an old host moves no button. */}
        {data.hosts
          .toSorted((one, other) => one.target.localeCompare(other.target))
          .map(({ target, reason, at }) => (
            <Item
              key={target}
              title={<code>{target}</code>}
              actions={
                <ActionButton
                  small
                  aria-label={`Allow ${target}`}
                  action={() => api("POST", path`/api/agents/${name}/egress`, { host: target })}
                >
                  Allow
                </ActionButton>
              }
            >
              <p className="soft small">
                <Time at={at} /> · {reason}
              </p>
            </Item>
          ))}
      </Items>
    </Card>
  );
}

export function AllowedTools({ agent, asks }: { agent: string; asks: boolean }) {
  const { data, error } = useApi<{ tools: string[] }>(path`/api/agents/${agent}/allowed-tools`, LIVE);
  if (!data || (data.tools.length === 0 && !asks)) return <Failure error={error} />;
  return (
    <Card title="Always allowed">
      <Items empty="A tool shows here once you answer a request with Always allow.">
        {data.tools.map((tool) => (
          <Item
            key={tool}
            title={<code>{tool}</code>}
            actions={
              <ActionButton
                small
                aria-label={`Ask again for ${tool}`}
                action={() => api("DELETE", path`/api/agents/${agent}/allowed-tools/${tool}`)}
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
