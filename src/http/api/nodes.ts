import { z } from "zod";
import { NodeLoad } from "../../model/cluster.ts";
import { type Route, route } from "../route.ts";
import type { Services } from "../services.ts";

export function nodeRoutes({ threads }: Services): Route[] {
  return [
    route(
      {
        method: "get",
        path: "/api/nodes",
        summary: "List the nodes of the cluster and their load. On one machine there are none",
        scope: "agent:admin",
        answer: z.object({ nodes: z.array(NodeLoad) }),
      },
      async () => ({ nodes: await threads.nodes() }),
    ),
  ];
}
