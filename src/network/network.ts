import { setDefaultCACertificates } from "node:tls";
import { messageOf } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import { mayNeedPrivateAuthorities, readExtraAuthorities, trustedAuthorities } from "./authorities.ts";
import { hasProxy, readProxy } from "./proxy-settings.ts";

/** Sends every `fetch` of this process through the proxy, and makes all its TLS trust the private authorities. */
export async function useNetworkSettings(): Promise<void> {
  if (mayNeedPrivateAuthorities()) setDefaultCACertificates(trustedAuthorities().all);
  if (!hasProxy()) return;
  const [{ setGlobalDispatcher }, { createDispatcher }] = [await import("undici"), await import("./dispatcher.ts")];
  setGlobalDispatcher(createDispatcher());
}

/** Says which proxy calls go through, or what is wrong with the settings. Empty if none are set. */
export function examineNetwork(): Finding[] {
  const { problem } = readExtraAuthorities();
  const fix = "Name a PEM file of authorities there, or unset it. Then start Tandem again.";
  return [
    ...(problem ? [{ check: "authorities", status: "fail", detail: problem, fix } as const] : []),
    ...examineProxy(),
  ];
}

function examineProxy(): Finding[] {
  const check = "proxy";
  try {
    const hosts = new Set([readProxy("HTTPS_PROXY"), readProxy("HTTP_PROXY")].flatMap((proxy) => proxy?.host ?? []));
    const detail = `Calls to other machines go through ${[...hosts].join(" and ")}, except those in NO_PROXY.`;
    return hosts.size > 0 ? [{ check, status: "ok", detail }] : [];
  } catch (error) {
    return [{ check, status: "fail", detail: `${messageOf(error)}.`, fix: "Correct it, and start Tandem again." }];
  }
}
