import { unescape as decodeName } from "node:querystring";
import { TandemError } from "../core/errors.ts";
import {
  GIT_USER,
  type HostSecret,
  isConfidential,
  isOnHosts,
  pathsOf,
  type SecretUse,
  whyNotPush,
} from "../core/host-secret.ts";

/** Masking a shorter value would garble answers that have it by chance. */
const SHORTEST_VALUE = 8;

const invalid = (message: string) => new TandemError("invalid_request", message);

/** The use that a request states. One that names no hosts keeps the former, so a new value never shows by oversight. */
export function useAfter(former: SecretUse | undefined, stated: Partial<SecretUse>): SecretUse | undefined {
  const { hosts, repository, ownBranch } = stated;
  if (ownBranch && !repository) throw invalid('"ownBranch" needs a "repository", such as acme/site.');
  if (repository && !hosts?.length) throw invalid('"repository" needs "hosts", such as github.com.');
  if (!hosts) return former;
  return hosts.length > 0 ? { hosts: [...new Set(hosts)], repository, ownBranch: ownBranch || undefined } : undefined;
}

/** The value of a secret with hosts, without the white space that pasting brings along. */
export function headerValue(pasted: string): string {
  const value = pasted.trim();
  if (value.length >= SHORTEST_VALUE && value.length <= 8192 && /^[\x20-\x7e]+$/.test(value)) return value;
  throw invalid(
    `A secret with hosts is sent in a header, so its value must be one line of ${SHORTEST_VALUE} to 8192 plain ASCII characters. Paste it again, or store it as a plain variable.`,
  );
}

/** The `Authorization` header of the first secret that may push this branch to this URL. */
export function authorizationForPush(secrets: HostSecret[], pushUrl: string, branch: string): string | undefined {
  const url = URL.parse(pushUrl);
  if (!url || !isConfidential(url)) return undefined;
  const path = url.pathname.replace(/\/$/, "");
  const secret = secrets.find(
    (one) =>
      isOnHosts(one, url) &&
      (!one.repository || pathsOf(one.repository).includes(path)) &&
      !whyNotPush(one, `refs/heads/${branch}`, false),
  );
  const user = decodeName(url.username) || GIT_USER;
  return secret && `Basic ${Buffer.from(`${user}:${secret.value}`).toString("base64")}`;
}
