import { TandemError } from "../model/errors.ts";

const LOOPBACK_NAMES = ["127.0.0.1", "localhost", "[::1]"];

/**
 * Keeps web pages out. A page on another site shows by its Origin, and one that has pointed its own name at this
 * machine by its Host. Any port will do in the Host, so that an ssh tunnel works.
 */
export function checkOrigin({ url, headers }: Request, publicUrl: URL | undefined): TandemError | undefined {
  const host = URL.parse(`http://${headers.get("host") ?? new URL(url).host}`);
  if (!host || ![...LOOPBACK_NAMES, publicUrl?.hostname].includes(host.hostname)) {
    return new TandemError(
      "forbidden_host",
      "The Host header is not this machine's. Use 127.0.0.1 or localhost, or name your proxy in TANDEM_PUBLIC_URL.",
    );
  }
  const origin = headers.get("origin");
  // A page cannot add X-Forwarded-Host to a request to another origin, so one that is there is a proxy's.
  const forwarded = headers.get("x-forwarded-host");
  const isOurs = origin === host.origin || origin === publicUrl?.origin || URL.parse(origin ?? "")?.host === forwarded;
  if (origin !== null && !isOurs) {
    return new TandemError(
      "forbidden_origin",
      "Pages from other origins may not call Tandem. If this is your proxy, name it in TANDEM_PUBLIC_URL.",
    );
  }
  return undefined;
}
