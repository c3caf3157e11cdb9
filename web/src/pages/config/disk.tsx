import { useQuery } from "@tanstack/react-query";
import { api } from "../../api/client.ts";
import { Button } from "../../ui/button.tsx";
import { formatBytes } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Loaded } from "../../ui/status.tsx";

export function Disk() {
  // Measuring reads every folder, so it is done once for each visit.
  const query = useQuery({
    queryKey: ["disk"],
    queryFn: () => api("GET", "/api/usage/disk"),
    staleTime: "static",
    gcTime: 0,
  });
  return (
    <Card
      anchor="disk"
      title="Disk space"
      actions={
        <Button busy={query.isFetching} onClick={() => query.refetch()}>
          {query.isFetching ? "Measuring…" : "Measure again"}
        </Button>
      }
    >
      <Loaded query={query}>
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
      </Loaded>
    </Card>
  );
}
