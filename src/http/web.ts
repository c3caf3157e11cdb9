import { type Route, route } from "./route.ts";

/** The web app. */
export function webRoutes(): Route[] {
  return [
    route(
      { method: "get", path: "/", summary: "Go to the web app", scope: "public", answer: "text/plain" },
      async () => new Response(null, { status: 302, headers: { location: "app/" } }),
    ),
  ];
}
