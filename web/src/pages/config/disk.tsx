import { api } from "../../api/client.ts";
import { formatBytes } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { OnDemandCard } from "./on-demand.tsx";

export function Disk() {
  return (
    <OnDemandCard
      anchor="disk"
      title="Disk space"
      read={() => api("GET", "/api/usage/disk")}
      labels={["Measure again", "Measuring…"]}
    >
      {({ usage }) => (
        <>
          <p className="soft">Tandem’s data takes {formatBytes(usage.reduce((sum, { bytes }) => sum + bytes, 0))}.</p>
          <Items>
            {usage.map(({ kind, label, name, node, bytes }) => (
              <Item
                key={`${kind} ${name} ${node}`}
                title={`${label}${name ? `: ${name}` : ""}${node ? `, on ${node}` : ""}`}
                actions={formatBytes(bytes)}
              />
            ))}
          </Items>
        </>
      )}
    </OnDemandCard>
  );
}
