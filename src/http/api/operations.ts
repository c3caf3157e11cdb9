import { archiveDownload } from "../download.ts";
import { type Route, route } from "../route.ts";
import type { Services } from "../services.ts";

export function operationRoutes({ operations }: Services): Route[] {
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
        scope: "agent:admin",
        answer: "application/gzip",
      },
      async () => archiveDownload(await operations.backup()),
    ),
  ];
}
