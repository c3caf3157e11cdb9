import { Download } from "lucide-react";
import { apiUrl } from "../../api/client.ts";
import { Card } from "../../ui/page.tsx";

export function Upkeep() {
  return (
    <Card title="Backup and monitoring">
      <p className="soft">
        A backup holds your notes, conversations, attachments and the agents’ private workspaces. This download leaves
        out the key to your stored secrets; <code>tandem backup</code> includes it. To bring one back, stop Tandem and
        run <code>tandem restore FILE</code>.
      </p>
      <div className="row">
        <a className="button" href={apiUrl("/api/backup")} download>
          <Download /> Download a backup
        </a>
        <a className="button quiet" href={apiUrl("/metrics")} target="_blank" rel="noreferrer">
          Show the metrics
        </a>
      </div>
    </Card>
  );
}
