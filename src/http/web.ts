import { readFile } from "node:fs/promises";
import { join } from "node:path";
import mime from "mime";
import { ignoring, TandemError } from "../core/errors.ts";
import { isThroughHub, PREFIX } from "./base-url.ts";
import { type Route, route } from "./route.ts";
import type { Uses } from "./services.ts";

/** The same folder, seen from src/http and from dist/http. */
const BUILD = join(import.meta.dirname, "../../dist/web");

/** Relative, so that they hold under a proxy's prefix. */
const REDIRECTS = {
  "/": "app/",
  "/app": "app/",
  "/home": "app/",
  "/agents": "app/",
  "/jobs": "app/",
  "/admin": "app/",
  "/ui": "app/chat",
  "/agent": "agent/app/",
};

/** These keep their names from one build to the next. */
const ROOT_FILES = { "service-worker.js": "text/javascript", "manifest.json": "application/manifest+json" };

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  // The terminal writes its own style sheets.
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self'",
  "media-src 'self'",
  "font-src 'self'",
  "connect-src 'self'",
  "manifest-src 'self'",
  "worker-src 'self'",
  "base-uri 'self'",
].join("; ");

/** The web app's files, and the addresses that lead to it. */
export function webRoutes(services: Uses<"publicUrl" | "hub">): Route[] {
  const folder = process.env.TANDEM_WEB_DIR ?? BUILD;
  const read = (name: string) => readFile(join(folder, name)).catch(ignoring("ENOENT"));

  async function asset(name: string, { headers }: Request): Promise<Response> {
    const isName = /^\w[\w.-]{0,200}$/.test(name);
    const wantsGzip = /\bgzip\b(?!;\s*q=0(\.0*)?\s*(,|$))/.test(headers.get("accept-encoding") ?? "");
    const gzipped = isName && wantsGzip && (await read(`assets/${name}.gz`));
    const bytes = gzipped || (isName && (await read(`assets/${name}`)));
    if (!bytes) throw new TandemError("not_found", "This version of the web app has no such file. Reload the page.");
    return new Response(bytes, {
      headers: {
        "content-type": mime.getType(name) ?? "application/octet-stream",
        // Each name holds a hash of the contents.
        "cache-control": "public, max-age=31536000, immutable",
        vary: "accept-encoding",
        ...(gzipped && { "content-encoding": "gzip" }),
      },
    });
  }

  async function readBuilt(name: string) {
    const bytes = await read(name);
    if (bytes) return bytes;
    throw new TandemError("not_found", "The web app is not built. Start Tandem with `npm start`.");
  }

  async function page(request: Request): Promise<Response> {
    const html = await readBuilt("index.html");
    const depth = new URL(request.url).pathname.replace(/^.*?\/app\//, "").split("/").length - 1;
    const base = `<base href="./${"../".repeat(depth)}"`;
    // A hub replaces the header's policy with a weaker one, and may add a bar that signs out with a form.
    const isHubs = isThroughHub(request, services);
    const policy = `${POLICY}; form-action '${isHubs ? "self" : "none"}'`;
    const meta = isHubs ? `<meta http-equiv="content-security-policy" content="${policy}" />` : "";
    return new Response(html.toString().replace('<base href="./"', meta + base), {
      headers: {
        "content-type": "text/html; charset=utf-8",
        "content-security-policy": `${policy}; frame-ancestors 'none'`,
        "referrer-policy": "same-origin",
      },
    });
  }

  return [
    ...Object.entries(REDIRECTS).map(([path, location]) =>
      route(`GET ${path}`, {
        scope: "public",
        summary: "Go to the web app",
        answer: "text/plain",
        async handle({ request }) {
          // A hub passes on /agent and /agent/ alike, and a relative address leads astray from the first.
          const prefix = path === "/" && isThroughHub(request, services) ? `${PREFIX}/` : "";
          return new Response(null, { status: 302, headers: { location: prefix + location } });
        },
      }),
    ),
    route("GET /app/assets/:name", {
      scope: "public",
      summary: "Get a file of the web app",
      answer: "application/octet-stream",
      handle: ({ params, request }) => asset(params.name, request),
    }),
    ...Object.entries(ROOT_FILES).map(([name, type]) =>
      route(`GET /app/${name}`, {
        scope: "public",
        summary: "Get a file with which a browser installs the web app",
        answer: type,
        handle: async () => new Response(await readBuilt(name), { headers: { "content-type": type } }),
      }),
    ),
    route("GET /app/*", {
      scope: "public",
      summary: "Get the web app, at any of its pages",
      answer: "text/html",
      handle: ({ request }) => page(request),
    }),
  ];
}
