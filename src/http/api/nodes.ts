import { z } from "zod";
import { NodeLoad } from "../../core/ports/cluster.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { ok } from "./shapes.ts";

export function nodeRoutes({ nodes }: Uses<"nodes">): Route[] {
  return [
    route(
      {
        method: "get",
        path: "/api/nodes",
        summary: "List the nodes of the cluster and their load. On one machine there are none",
        scope: "agent:admin",
        answer: z.object({ nodes: z.array(NodeLoad) }),
      },
      async () => ({ nodes: await nodes.list() }),
    ),
    route(
      {
        method: "delete",
        path: "/api/nodes/:name",
        summary: "Take a node that has stopped or is lost off the list",
        scope: "agent:admin",
        answer: ok({}),
      },
      ({ params }) => nodes.forget(params.name).then(() => ({ ok: true })),
    ),
  ];
}
