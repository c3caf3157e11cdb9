import type { Uses } from "./services.ts";

/** Every route is also served under this prefix, where a Parachute hub mounts the daemon. */
export const PREFIX = "/agent";

/**
 * The daemon's address as this caller used it, without a closing slash. A proxy does not say what prefix it removed,
 * so one that `publicUrl` does not name is taken to be a hub.
 */
export function baseUrl({ url, headers }: Pick<Request, "url" | "headers">, { publicUrl }: Uses<"publicUrl">): string {
  const first = (name: string) => headers.get(name)?.split(",")[0]?.trim();
  const protocol = first("x-forwarded-proto") === "https" ? "https" : "http";
  const forwarded = URL.parse(`${protocol}://${first("x-forwarded-host") ?? ""}`);
  const own = new URL(url);
  const isPublic = publicUrl?.host === (forwarded ?? own).host;
  const root = isPublic ? publicUrl.href.slice(0, -1) : (forwarded ?? own).origin;
  const isPrefixed = own.pathname.startsWith(`${PREFIX}/`) || (forwarded && !isPublic);
  return isPrefixed && !new URL(root).pathname.endsWith(PREFIX) ? root + PREFIX : root;
}

/** Whether a hub's proxy passed this request on, so that the browser is on the hub's own site. */
export function isThroughHub(request: Request, services: Uses<"publicUrl" | "hub">): boolean {
  return (
    Boolean(services.hub) && request.headers.has("x-forwarded-host") && baseUrl(request, services).endsWith(PREFIX)
  );
}
