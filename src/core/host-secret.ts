import { z } from "zod";

const HOST = /^(\*\.(?=[^:]+\.))?([\w-]+(?:\.[\w-]+)*|\[[\da-f:.]+\])(?::(\d{1,5}))?$/;
/** No part is made of dots alone, so none leads to another path. */
const REPOSITORY = /^(?!(.*\/)?\.+(\/|$))[\w.~+-]+(\/[\w.~+-]+)*$/;
const WEB_PORTS = { "http:": "80", "https:": "443" } as Record<string, string>;

const host = z
  .string()
  .max(260)
  .transform((entry, context) => {
    const bare = entry
      .trim()
      .toLowerCase()
      .replace(/^https?:\/\/|\/$/g, "");
    const [, wildcard = "", name = "", port] = HOST.exec(bare) ?? [];
    const url = URL.parse(`https://${name}:${port ?? ""}`);
    if (url && url.port !== "0") return wildcard + url.host;
    context.addIssue("must be a host such as github.com or *.example.com, with an optional :port and no path");
    return z.NEVER;
  });

const repository = z
  .string()
  .max(300)
  .transform((path) => path.trim().replace(/^\/|(\.git)?\/?$/g, ""))
  .refine((path) => REPOSITORY.test(path), "must be a repository's path on its host, such as acme/site");

/** The fields of `SecretUse` as the owner may write them. */
export const SECRET_USE_FIELDS = {
  hosts: z
    .array(host)
    .max(20)
    .optional()
    .describe("The agent gets a placeholder, which works on these hosts alone. Absent: as before. Empty: no hosts."),
  repository: repository.optional().describe("Limits it to git's fetching and pushing of this repository."),
  ownBranch: z.boolean().optional().describe("With a repository: limits pushes to the thread's own branch."),
};

/** Where the gateway puts a secret in place of its placeholder. */
export const SecretUse = z.object({
  hosts: z.array(z.string()),
  repository: z.string().optional(),
  ownBranch: z.boolean().optional(),
});
export type SecretUse = z.infer<typeof SecretUse>;

/** A secret variable that the agent uses and never sees. */
export interface HostSecret extends SecretUse {
  name: string;
  value: string;
  /** The branch of the thread that it serves. Undefined for a sandbox that serves no thread. */
  branch?: string;
}

/** The user that git sends with a token, unless the remote's URL names one. GitHub's apps need this, and others take any. */
export const GIT_USER = "x-access-token";

export const PLACEHOLDER_PREFIX = "tandem_placeholder_";

/** What the variable holds inside. It never changes, so a file that the agent has written it into keeps working. */
export const placeholderOf = (name: string) => PLACEHOLDER_PREFIX + name;

/** A sandbox reaches both through one relay, so the gateway cannot tell them apart. */
const withoutAlias = (hostname: string) => (hostname === "localhost" ? "127.0.0.1" : hostname.replace(/\.$/, ""));

const portOf = (url: URL) => url.port || WEB_PORTS[url.protocol];

export const isSameServer = (one: URL, other: URL) =>
  withoutAlias(one.hostname) === withoutAlias(other.hostname) && portOf(one) === portOf(other);

/** Whether a URL is on one of the hosts. A host without a port has the web's two. */
export function isOnHosts({ hosts }: SecretUse, url: URL): boolean {
  const hostname = withoutAlias(url.hostname);
  return hosts.some((entry) => {
    const [, wildcard, name = "", port] = HOST.exec(entry) ?? [];
    const ports: (string | undefined)[] = port ? [port] : Object.values(WEB_PORTS);
    return ports.includes(portOf(url)) && (wildcard ? hostname.endsWith(`.${name}`) : hostname === withoutAlias(name));
  });
}

/** Whether nobody on the way can read a request for this URL. */
export const isConfidential = ({ protocol, hostname }: URL) =>
  protocol === "https:" || (protocol === "http:" && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname));

/** The two paths under which a host serves a repository. */
export const pathsOf = (repository: string) => [`/${repository}.git`, `/${repository}`];

/** Why a secret may not move or delete a ref, if it may not. */
export function whyNotPush({ name, ownBranch, branch }: HostSecret, ref: string, deletes: boolean): string | undefined {
  if (!ownBranch) return undefined;
  if (!branch) return `${name} pushes only a thread's own branch, and this is no thread`;
  if (ref !== `refs/heads/${branch}`) return `${name} pushes only this thread's own branch, ${branch}`;
  return deletes ? `${name} cannot delete a branch` : undefined;
}

/** Finishes the sentence "It is used …". */
export function describeUse({ hosts, repository, ownBranch }: SecretUse): string {
  const where = `on ${new Intl.ListFormat("en").format(hosts)}`;
  if (!repository) return where;
  return `${where}, for git and ${repository} alone${ownBranch ? ", and pushes only a thread's own branch" : ""}`;
}
