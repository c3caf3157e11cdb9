import { Hono } from "hono";
import { includes } from "../core/audience.ts";
import { databaseDamaged, diskFull, isCorruption, isDiskFull, TandemError } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import type { Revocations } from "../core/ports/revocation.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { audiencesOf, hasScope, type Principal, type Scope } from "../core/principal.ts";
import { serveLeased } from "./leased.ts";
import type { Route } from "./route.ts";

export interface RouterDeps {
  routes: Route[];
  /** Whoever the request proves to be, if anyone. Must not read the body. */
  authenticate(request: Request): Promise<Principal | undefined>;
  /** Throws if a member has no business in this channel. */
  checkMember?(principal: Principal, channel: string): Promise<void>;
  revocations?: Revocations;
  log: Log;
}

/** Serves routes, each behind its token check, and turns every error into `{error, code}`. */
export function createRouter({ routes, authenticate, checkMember, revocations, log }: RouterDeps): Hono {
  const router = new Hono();
  for (const route of routes) {
    const paths = route.allowsClosingSlash ? [route.path, `${route.path}/`] : [route.path];
    router.on(route.method, paths, async (context) => {
      const { req } = context;
      const channel = req.param("channel");
      const principal = authorize(route, await authenticate(req.raw), req.param());
      if (principal.isMember && channel !== undefined) await checkMember?.(principal, channel);
      const lease = route.scope === "public" ? undefined : revocations?.lease(principal);
      if (!lease) return route.respond(context, principal);
      return serveLeased(req.raw, lease, (leased) => {
        req.raw = leased;
        return route.respond(context, principal);
      });
    });
  }
  router.all("*", ({ req }) => {
    throw new TandemError("not_found", `There is no route ${req.method} ${req.path}. See /openapi.json.`);
  });
  router.onError((error, { req }) => errorResponse(asTandemError(error, log, { method: req.method, path: req.path })));
  return router;
}

/** What the caller is told of a failure. An unforeseen one goes to the log. */
export function asTandemError(error: unknown, log: Log, request: { method: string; path: string }): TandemError {
  if (error instanceof TandemError) return error;
  if (isDiskFull(error)) return diskFull();
  log.error({ err: error, ...request }, "request failed");
  if (isCorruption(error)) return databaseDamaged();
  return new TandemError("internal", "Tandem failed on this request. The daemon's log has the cause.");
}

export function errorResponse({ message, code, status, details }: TandemError): Response {
  const headers = status === 401 || code === "insufficient_scope" ? { "www-authenticate": "Bearer" } : undefined;
  return Response.json({ error: message, code, ...details }, { status, headers });
}

function authorize(
  { scope, memberScope, checksChannel }: Route,
  principal: Principal | undefined,
  { channel, vault = EMBEDDED }: { channel?: string; vault?: string },
): Principal {
  if (scope === "public") return principal && (memberScope || !principal.isMember) ? principal : { scopes: [] };
  if (!principal) {
    throw new TandemError("unauthorized", `This route needs a valid bearer token. Get one with ${mintFor(scope)}.`);
  }
  const needed = principal.isMember
    ? memberScope
    : (scope.replace(`vault:${EMBEDDED}:`, () => `vault:${vault}:`) as Scope);
  if (!needed) throw new TandemError("forbidden", "Only an owner can do that.");
  if (needed !== "public") requireScope(principal, needed);
  if (!checksChannel) checkChannel(principal, channel);
  return principal;
}

const mintFor = (scope: Scope) => `\`tandem token --scope ${scope}\``;

export function requireScope(principal: Principal, scope: Scope): void {
  if (hasScope(principal, scope)) return;
  throw new TandemError(
    "insufficient_scope",
    `This route needs the scope ${scope}. Get a token with ${mintFor(scope)}.`,
    {
      error_type: "insufficient_scope",
      granted: principal.scopes,
    },
  );
}

/** Throws if the token is limited to one channel, and this is not it. */
export function checkChannel(principal: Principal, channel: string | undefined): void {
  if (principal.channel === undefined || principal.channel === channel) return;
  throw new TandemError(
    "forbidden",
    `This token is good for the channel ${principal.channel} alone. Get another with \`tandem token\`.`,
  );
}

/** Throws unless the caller may see this thread, or this thing in one. Another's looks like one that does not exist. */
export function checkVisible(
  principal: Principal,
  about: { channel: string; audience: string },
  missing: TandemError,
): void {
  if (!includes(audiencesOf(principal), about.audience)) throw missing;
  checkChannel(principal, about.channel);
}
