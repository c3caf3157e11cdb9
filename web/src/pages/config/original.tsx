import type { ImportOptions } from "../../../../src/core/ports/transfer.ts";
import { api } from "../../api/client.ts";
import { useAction, useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Time } from "../../ui/format.tsx";
import { Card } from "../../ui/page.tsx";
import { Failure } from "../../ui/status.tsx";
import { ImportReport } from "./import-report.tsx";

/** Shows only where Parachute Agent has left its state. */
export function Original() {
  const { original } = useApi("/api/import/original").data ?? {};
  const run = useAction((options: ImportOptions) => api("POST", "/api/import/original", { body: options }));
  if (!original) return null;
  return (
    <Card
      anchor="move"
      title="Move from Parachute Agent"
      actions={
        <Button busy={run.isPending} onClick={() => run.mutate({ dryRun: true, overwrite: false })}>
          See what would come
        </Button>
      }
    >
      <p className="soft">
        It has left its state in <code>{original.folder}</code>. Tandem can take over its agents, conversations,
        channels, vaults and credentials, and changes none of those files.{" "}
        {original.importedAt ? (
          <>
            Last imported: <Time at={original.importedAt} />.
          </>
        ) : (
          "Stop Parachute Agent first."
        )}
      </p>
      {run.isPending && <progress aria-label="Reading its state" />}
      <Failure error={run.error} />
      {run.data && <ImportReport report={run.data} asked={run.variables} onImport={run.mutate} />}
    </Card>
  );
}
