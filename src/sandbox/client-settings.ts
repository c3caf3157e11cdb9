import { mkdtemp, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { GIT_USER, type HostSecret, pathsOf, placeholderOf } from "../core/host-secret.ts";
import type { Interception } from "../gateway/secrets/interceptor.ts";
import type { Authorities } from "../network/authorities.ts";

/** Each of these names a file that a kind of client trusts in place of the system's authorities. */
const BUNDLE_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "REQUESTS_CA_BUNDLE",
  "PIP_CERT",
  "AWS_CA_BUNDLE",
  "CARGO_HTTP_CAINFO",
  "NIX_SSL_CERT_FILE",
];

/**
 * Has a sandbox's clients trust this machine's authorities. With secrets, they also trust the gateway, and git and npm
 * send the placeholders by themselves. The files go into the session folder, before anything of the agent's runs.
 * Gives the variables that point to them.
 */
export async function configureClients(
  { all, added }: Authorities,
  interception: Interception | undefined,
  session: { outside: string; inside: string },
  systemGitConfig: string | undefined,
): Promise<Record<string, string>> {
  const folder = await mkdtemp(join(session.outside, "clients-"));
  async function file(name: string, lines: string[]): Promise<string> {
    await writeFile(join(folder, name), `${lines.join("\n")}\n`, { flag: "wx" });
    return join(session.inside, basename(folder), name);
  }
  const gateway = interception ? [interception.authority.certificate] : [];
  const bundle = await file("authorities.pem", [...gateway, ...all]);
  const extra = gateway.length + added.length > 0 && (await file("extra.pem", [...gateway, ...added]));
  const include = systemGitConfig ? [`[include]\n\tpath = ${JSON.stringify(systemGitConfig)}`] : [];
  return {
    ...Object.fromEntries(BUNDLE_VARIABLES.map((name) => [name, bundle])),
    ...(extra && { NODE_EXTRA_CA_CERTS: extra, DENO_CERT: extra }),
    SYSTEM_WGETRC: await file("wgetrc", [`ca_certificate = ${bundle}`]),
    ...(interception && {
      GIT_CONFIG_SYSTEM: await file("gitconfig", [...include, ...gitSettings(interception.secrets)]),
      NPM_CONFIG_GLOBALCONFIG: await file("npmrc", npmSettings(interception.secrets)),
    }),
  };
}

/** Git takes the first helper that answers. A limited secret comes last elsewhere, so that its refusal says why. */
function gitSettings(secrets: HostSecret[]): string[] {
  const limited = secrets.filter(({ repository }) => repository);
  const helpers = ({ name, hosts }: HostSecret, paths = [""]) =>
    hosts.flatMap((host) =>
      ["https", "http"].flatMap((scheme) =>
        paths.flatMap((path) => [
          `[credential "${scheme}://${host}${path}"]`,
          `\tusername = ${GIT_USER}`,
          `\thelper = "!echo password=${placeholderOf(name)}; :"`,
        ]),
      ),
    );
  const exactHosts = new Set(secrets.flatMap(({ hosts }) => hosts.filter((host) => !host.startsWith("*"))));
  return [
    ...limited.flatMap((secret) => helpers(secret, pathsOf(secret.repository ?? ""))),
    ...[...secrets.filter(({ repository }) => !repository), ...limited].flatMap((secret) => helpers(secret)),
    // The owner's remote is often one for ssh, whose key stays outside.
    ...[...exactHosts].flatMap((host) => {
      const name = host.replace(/:\d+$/, "");
      return [`[url "https://${host}/"]`, `\tinsteadOf = git@${name}:`, `\tinsteadOf = ssh://git@${name}/`];
    }),
  ];
}

/** npm takes the last line for a registry. */
function npmSettings(secrets: HostSecret[]): string[] {
  return secrets
    .filter(({ repository }) => !repository)
    .flatMap(({ name, hosts }) => hosts.map((host) => `//${host}/:_authToken=${placeholderOf(name)}`))
    .reverse();
}
