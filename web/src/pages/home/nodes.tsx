import type { NodeLoad } from "../../../../src/core/ports/cluster.ts";
import { api } from "../../api/client.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge } from "../../ui/status.tsx";
import { useNodes } from "../agents/queries.ts";

const STATES = {
  up: { tone: "good", label: "Up" },
  draining: { tone: "warn", label: "Draining" },
  stopped: { tone: "plain", label: "Stopped" },
  lost: { tone: "bad", label: "Lost" },
} as const;

/** On one machine there are no nodes, and so no card. */
export function Nodes() {
  const nodes = useNodes();
  if (nodes.length === 0) return null;
  return (
    <Card title="Nodes">
      <Items>
        {nodes.map((node) => (
          <Item
            key={node.id}
            title={
              <>
                {node.name} <Badge tone={STATES[node.state].tone}>{STATES[node.state].label}</Badge>
                {node.isSelf && <Badge>Serves this page</Badge>}
              </>
            }
            actions={hasGone(node) && <Remove name={node.name} />}
          >
            <p>{loadInWords(node)}</p>
            <p className="soft small">
              {node.role === "worker" ? "Worker" : "Server"}, version {node.version}, started{" "}
              <Time at={node.startedAt} />
            </p>
          </Item>
        ))}
      </Items>
    </Card>
  );
}

const hasGone = ({ state }: NodeLoad) => state === "stopped" || state === "lost";

function Remove({ name }: { name: string }) {
  return (
    <ConfirmButton
      small
      aria-label={`Remove ${name}`}
      title={`Remove ${name}?`}
      detail="Agents that are pinned to it go on waiting. If it starts again, it joins anew."
      confirm="Remove"
      action={() => api("DELETE", "/api/nodes/{name}", { path: { name } })}
    >
      Remove
    </ConfirmButton>
  );
}

function loadInWords(node: NodeLoad): string {
  const { running, waiting, maxTurns } = node;
  const waits = waiting > 0 ? ` ${waiting} ${waiting === 1 ? "message waits" : "messages wait"} for it.` : "";
  if (hasGone(node)) return `It runs nothing.${waits}`;
  return maxTurns === 0 ? "It takes no turns." : `Running ${running} of ${maxTurns} turns.${waits}`;
}
