import { z } from "zod";
import { Finding } from "../../core/finding.ts";
import { NodeLoad } from "../../core/ports/cluster.ts";
import { Passphrase, StoredBackup } from "../../operations/backup-files.ts";
import { DiskUse } from "../../operations/disk-usage.ts";
import { LogPage, LogQuery } from "../../operations/log-file.ts";
import { archiveDownload } from "../download.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

export function operationRoutes({
  operations,
  diskUsage,
  readLog,
}: Uses<"operations" | "diskUsage" | "readLog">): Route[] {
  return [
    route("GET /metrics", {
      summary: "Get figures for Prometheus",
      scope: "agent:read",
      answer: "text/plain",
      async handle() {
        const { text, contentType } = await operations.metrics();
        return new Response(text, { headers: { "content-type": contentType } });
      },
    }),
    route("GET /api/usage/disk", {
      summary: "List what takes the disk's space, the largest first",
      answer: z.object({ usage: z.array(DiskUse) }),
      handle: async () => ({ usage: await diskUsage() }),
    }),
    route("GET /api/logs", {
      summary: "List the latest entries of this node's log",
      query: LogQuery,
      answer: LogPage,
      handle: ({ query }) => readLog(query),
    }),
    route("GET /api/backup", {
      summary: "Download a backup for `tandem restore`. It does not hold the secret key",
      answer: "application/gzip",
      handle: async () => archiveDownload(await operations.backup()),
    }),
    route("POST /api/backup", {
      summary: "Download a backup that holds the secret key under a passphrase",
      body: z.strictObject({ passphrase: Passphrase }),
      answer: "application/gzip",
      handle: async ({ body }) => archiveDownload(await operations.backup(body.passphrase)),
    }),
    route("GET /api/backups", {
      summary: "List the backups in the data folder, and say how the database and the daily backups are doing",
      answer: z.object({ backups: z.array(StoredBackup), findings: z.array(Finding) }),
      handle: async () => ({ backups: operations.backups(), findings: await operations.findings() }),
    }),
  ];
}

export function nodeRoutes({ nodes }: Uses<"nodes">): Route[] {
  return [
    route("GET /api/nodes", {
      summary: "List the nodes of the cluster and their load. On one machine there are none",
      answer: z.object({ nodes: z.array(NodeLoad) }),
      handle: async () => ({ nodes: await nodes.list() }),
    }),
    route("DELETE /api/nodes/:name", {
      summary: "Take a node that has stopped or is lost off the list",
      handle: ({ params }) => nodes.forget(params.name),
    }),
  ];
}
