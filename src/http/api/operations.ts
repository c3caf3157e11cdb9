import { z } from "zod";
import { Finding } from "../../core/finding.ts";
import { NodeLoad } from "../../core/ports/cluster.ts";
import { Passphrase, StoredBackup } from "../../core/ports/operations.ts";
import { archiveDownload } from "../download.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { ok } from "./shapes.ts";

export function operationRoutes({ operations }: Uses<"operations">): Route[] {
  return [
    route(
      {
        method: "get",
        path: "/metrics",
        summary: "Get figures for Prometheus",
        scope: "agent:read",
        answer: "text/plain",
      },
      async () => {
        const { text, contentType } = await operations.metrics();
        return new Response(text, { headers: { "content-type": contentType } });
      },
    ),
    route(
      {
        method: "get",
        path: "/api/backup",
        summary: "Download a backup for `tandem restore`. It does not hold the secret key",
        answer: "application/gzip",
      },
      async () => archiveDownload(await operations.backup()),
    ),
    route(
      {
        method: "post",
        path: "/api/backup",
        summary: "Download a backup that holds the secret key under a passphrase",
        body: z.strictObject({ passphrase: Passphrase }),
        answer: "application/gzip",
      },
      async ({ body }) => archiveDownload(await operations.backup(body.passphrase)),
    ),
    route(
      {
        method: "get",
        path: "/api/backups",
        summary: "List the backups in the data folder, and say how the database and the daily backups are doing",
        answer: z.object({ backups: z.array(StoredBackup), findings: z.array(Finding) }),
      },
      async () => ({ backups: operations.backups(), findings: await operations.findings() }),
    ),
  ];
}

export function nodeRoutes({ nodes }: Uses<"nodes">): Route[] {
  return [
    route(
      {
        method: "get",
        path: "/api/nodes",
        summary: "List the nodes of the cluster and their load. On one machine there are none",
        answer: z.object({ nodes: z.array(NodeLoad) }),
      },
      async () => ({ nodes: await nodes.list() }),
    ),
    route(
      {
        method: "delete",
        path: "/api/nodes/:name",
        summary: "Take a node that has stopped or is lost off the list",
        answer: ok({}),
      },
      ({ params }) => nodes.forget(params.name).then(() => ({ ok: true })),
    ),
  ];
}
