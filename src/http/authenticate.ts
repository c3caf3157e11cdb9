import { parse } from "hono/utils/cookie";
import { resourceAt } from "../auth/oauth/resources.ts";
import type { Principal } from "../core/principal.ts";
import { isSameSecret } from "../core/secret.ts";
import type { Uses } from "./services.ts";

export const cookieName = ({ installId }: Uses<"installId">) => `tandem_${installId}`;

export const cookieIn = (headers: Headers, services: Uses<"installId">) =>
  parse(headers.get("cookie") ?? "")[cookieName(services)];

/** Finds out who is calling: by bearer token, by the ticket of an event stream, or by a browser's cookie. */
export function createAuthenticate(
  services: Uses<"tokens" | "commandToken" | "clients" | "hub" | "revocations" | "installId">,
): (request: Request) => Promise<Principal | undefined> {
  const { tokens, commandToken, clients, hub, revocations } = services;

  async function holderOf(bearer: string, pathname: string): Promise<Principal | undefined> {
    if (isSameSecret(bearer, commandToken)) return { scopes: ["agent:admin"] };
    // Only a hub's tokens are JWTs.
    if (bearer.includes(".")) return hub?.verify(bearer);
    const resource = resourceAt(pathname);
    return (await tokens.verify("bearer", bearer)) ?? (resource && clients.verify(bearer, resource));
  }

  async function signedInWith(cookie: string): Promise<Principal | undefined> {
    const holder = await tokens.verify("sign-in", cookie);
    if (!holder?.id || !holder.hubTokenId) return holder;
    await hub?.loadRevocations();
    return (await revocations.isValid(holder.id)) ? holder : undefined;
  }

  return async ({ headers, url }) => {
    const { pathname, searchParams } = new URL(url);
    const bearer = /^Bearer +(\S+)$/i.exec(headers.get("authorization") ?? "")?.[1] ?? headers.get("x-api-key");
    if (bearer) return holderOf(bearer, pathname);

    const ticket = searchParams.get("ticket");
    if (ticket && /\/(api\/channels\/[^/]+\/turn-events|ui\/events)$/.test(pathname)) {
      const holder = await tokens.redeem("ticket", ticket);
      return holder?.id === undefined || (await revocations.isValid(holder.id)) ? holder : undefined;
    }

    // To a cookie, another port of this machine is the same site. To the browser's own header it is not.
    if (!["same-origin", "none", null].includes(headers.get("sec-fetch-site"))) return undefined;
    const cookie = cookieIn(headers, services);
    const holder = cookie ? await signedInWith(cookie) : undefined;
    return holder && { ...holder, isBrowser: true };
  };
}
