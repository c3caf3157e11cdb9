import { Download } from "lucide-react";
import { useState } from "react";
import { apiUrl, download } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form.tsx";
import { formatBytes, Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { useNodes } from "../agents/queries.ts";

const SHOWN = 5;

export const useBackups = () => useApi("/api/backups", { refetchInterval: 60_000 });

export function Upkeep() {
  const [asking, setAsking] = useState(false);
  const backups = useBackups().data?.backups ?? [];
  const isCluster = useNodes().length > 0;
  return (
    <Card title="Backup and monitoring">
      {isCluster ? (
        <p className="soft">
          A backup holds the cluster’s whole database, and the private workspaces on this node. A cluster makes no daily
          ones. To bring one back, stop every node and run <code>tandem restore FILE</code> on one.
        </p>
      ) : (
        <p className="soft">
          A backup holds your notes, conversations, secrets and the agents’ private workspaces. The daily ones are on
          the same disk as the data, so keep a download elsewhere too. To bring one back, stop Tandem and run{" "}
          <code>tandem restore FILE</code>.
        </p>
      )}
      <Items>
        {backups.slice(0, SHOWN).map(({ file, bytes, createdAt }) => (
          <Item key={file} title={<Time at={createdAt} />}>
            <p className="soft small">
              {formatBytes(bytes)}, in <code>{file}</code>
            </p>
          </Item>
        ))}
      </Items>
      <div className="row">
        <Button onClick={() => setAsking(true)}>
          <Download /> Download a backup
        </Button>
        <a className="button quiet" href={apiUrl("/metrics")} target="_blank" rel="noreferrer">
          Show the metrics
        </a>
      </div>
      {asking && <DownloadDialog onClose={() => setAsking(false)} />}
    </Card>
  );
}

function DownloadDialog({ onClose }: { onClose(): void }) {
  const { values, bind } = useChanges({ passphrase: "", again: "" });

  async function save() {
    if (values.passphrase !== values.again) throw new Error("The two passphrases differ. Type them again.");
    await download("/api/backup", { passphrase: values.passphrase });
  }

  return (
    <FormDialog title="Download a backup" submit="Download" action={save} onClose={onClose}>
      <p className="soft">
        The passphrase protects your stored secrets, and a restore asks for it. The rest of the backup is not encrypted.
      </p>
      <Field label="Passphrase" hint="At least 12 characters. If you lose it, you enter the secrets again.">
        <input required type="password" minLength={12} autoComplete="new-password" {...bind("passphrase")} />
      </Field>
      <Field label="The same again">
        <input required type="password" autoComplete="new-password" {...bind("again")} />
      </Field>
    </FormDialog>
  );
}
