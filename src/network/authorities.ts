import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { getCACertificates } from "node:tls";
import { messageOf } from "../core/errors.ts";
import { hasProxy } from "./proxy-settings.ts";

const PEM = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

const extraFile = () => process.env.NODE_EXTRA_CA_CERTS?.trim();
const keyOf = (pem: string) => pem.replace(/\s/g, "");

/** A proxy often decrypts TLS, and signs with the company's own authority. */
export const mayNeedPrivateAuthorities = () => hasProxy() || Boolean(extraFile());

/** Reads the file in NODE_EXTRA_CA_CERTS. Node ignores that variable when it comes from an env file, as a service's does. */
export function readExtraAuthorities(): { certificates: string[]; problem?: string } {
  const file = extraFile();
  if (!file) return { certificates: [] };
  try {
    const bytes = readFileSync(file);
    // A file without PEM may be one certificate in DER, as Windows exports it.
    const found = bytes.toString().match(PEM) ?? [bytes];
    return { certificates: found.map((one) => new X509Certificate(one).toString()) };
  } catch (error) {
    const why = error instanceof Error && "syscall" in error ? messageOf(error).split(",")[0] : "it is no certificate";
    return { certificates: [], problem: `NODE_EXTRA_CA_CERTS is ${file}, which cannot be read (${why}).` };
  }
}

export interface Authorities {
  /** All that this machine trusts, as PEM. */
  all: string[];
  /** Those among them that do not come with Node: the system's, and the owner's. */
  added: string[];
}

export function trustedAuthorities(): Authorities {
  const bundled = getCACertificates("bundled");
  const others = [...getCACertificates("system"), ...readExtraAuthorities().certificates];
  const added = new Map(others.map((pem) => [keyOf(pem), pem.trim()]));
  for (const pem of bundled) added.delete(keyOf(pem));
  return { all: [...bundled, ...added.values()], added: [...added.values()] };
}
