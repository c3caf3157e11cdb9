import { hash, timingSafeEqual } from "node:crypto";
import { parse } from "hono/utils/cookie";
import type { Principal } from "../model/principal.ts";
import type { Services } from "./services.ts";

export const cookieName = ({ installId }: Pick<Services, "installId">) => `tandem_${installId}`;

/** Finds out who is calling: by bearer token, by the ticket of an event stream, or by a browser's cookie. */
export function createAuthenticate(services: Services): (request: Request) => Promise<Principal | undefined> {
  const { tokens, commandToken } = services;

  return async ({ headers, url }) => {
    const bearer = /^Bearer +(\S+)$/i.exec(headers.get("authorization") ?? "")?.[1] ?? headers.get("x-api-key");
    if (bearer) return isSame(bearer, commandToken) ? { scopes: ["agent:admin"] } : tokens.verify("bearer", bearer);

    const { pathname, searchParams } = new URL(url);
    const ticket = searchParams.get("ticket");
    if (ticket && /\/api\/channels\/[^/]+\/turn-events$/.test(pathname)) return tokens.redeem("ticket", ticket);

    // To a cookie, another port of this machine is the same site. To the browser's own header it is not.
    if (!["same-origin", "none", null].includes(headers.get("sec-fetch-site"))) return undefined;
    const cookie = parse(headers.get("cookie") ?? "")[cookieName(services)];
    return cookie ? tokens.verify("sign-in", cookie) : undefined;
  };
}

function isSame(one: string, other: string): boolean {
  return timingSafeEqual(hash("sha256", one, "buffer"), hash("sha256", other, "buffer"));
}
