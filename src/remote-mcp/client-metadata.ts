import { LOOPBACK_NAMES } from "../core/loopback.ts";

export const RETURN_PATH = "/mcp-sign-in";
export const CLIENT_PATH = `${RETURN_PATH}/client.json`;

export interface OwnAddresses {
  /** Where an issuer sends the browser back to. */
  redirectUri: string;
  /** Where one can read who Tandem is, if the daemon has a public address. */
  clientUrl?: string;
}

/**
 * Issuers send a browser back only to https or to loopback. `base` is the daemon's address as the owner has just used
 * it. If that is neither, the browser ends on a page that does not load, and the owner pastes its address.
 */
export function ownAddresses(base: string, publicUrl?: URL): OwnAddresses {
  const root = publicUrl?.protocol === "https:" && publicUrl.href.replace(/\/$/, "");
  if (root) return { redirectUri: root + RETURN_PATH, clientUrl: root + CLIENT_PATH };
  const url = new URL(base + RETURN_PATH);
  if (url.protocol !== "https:" && !LOOPBACK_NAMES.includes(url.hostname)) url.hostname = "127.0.0.1";
  return { redirectUri: url.href };
}

/** What Tandem says of itself to an issuer (RFC 7591). */
export const describeClient = ({ redirectUri }: OwnAddresses) => ({
  client_name: "Tandem",
  redirect_uris: [redirectUri],
  grant_types: ["authorization_code", "refresh_token"],
  response_types: ["code"],
  token_endpoint_auth_method: "none",
});
