import { TandemError } from "../model/errors.ts";

const LOOPBACK_NAMES = ["127.0.0.1", "localhost", "[::1]"];

/**
 * Keeps web pages out. A page on another site shows by its Origin, and one that has pointed its own name at this
 * machine by its Host. Any port will do in the Host, so that an ssh tunnel works.
 */
export function checkOrigin({ url, headers }: Request): TandemError | undefined {
  const host = URL.parse(`http://${headers.get("host") ?? new URL(url).host}`);
  if (!host || !LOOPBACK_NAMES.includes(host.hostname)) {
    return new TandemError("forbidden_host", "The Host header is not this machine's. Use 127.0.0.1 or localhost.");
  }
  const origin = headers.get("origin");
  if (origin !== null && origin !== host.origin) {
    return new TandemError("forbidden_origin", "Pages from other origins may not call Tandem. Call it from a program.");
  }
  return undefined;
}
