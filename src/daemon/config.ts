import { existsSync, readFileSync } from "node:fs";
import { isIP } from "node:net";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { z } from "zod";
import { SLUG } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import type { ClusterNode } from "../core/ports/cluster.ts";
import { SANDBOX_BACKENDS } from "../core/ports/sandbox.ts";
import { VaultUrl } from "../core/ports/vaults.ts";
import { findHub, hubOrigin } from "../parachute/find-hub.ts";
import { sharesDomain } from "../preview/addresses.ts";
import { RUNNING_ROOT } from "./program-copy.ts";
import { absolute, foldersIn } from "./state-folders.ts";

export const VERSION: string = JSON.parse(readFileSync(join(RUNNING_ROOT, "package.json"), "utf8")).version;

const whole = (min: number, max: number) =>
  z.string().regex(/^\d+$/, "must be a whole number").transform(Number).pipe(z.number().min(min).max(max));
export const secret = z.string().regex(/^[\x21-\x7e]+$/, "must be one word of plain ASCII");

export const webUrl = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });

const address = z
  .string()
  .transform((host) => (host === "localhost" ? "127.0.0.1" : host.replace(/^\[(.*)\]$/, "$1")))
  .refine((host) => isIP(host) !== 0, "must be an IP address of this machine, or 0.0.0.0 for all of them");
const publicUrl = webUrl.transform((url) => new URL(url.replace(/\/*$/, "/")));
const previewUrl = z
  .string()
  .regex(
    /^https?:\/\/\*(\.[a-z0-9-]+)*\.[a-z][a-z0-9-]*(:\d{1,5})?\/?$/i,
    "must be like https://*.example.net, with no path",
  )
  .transform((url) => url.replace("*.", ""))
  .pipe(publicUrl);

const Flags = z.object({
  demo: z.boolean().default(false),
  host: address.optional(),
  publicUrl: publicUrl.optional(),
  previewUrl: previewUrl.optional(),
});

export const Environment = z.object({
  PORT: whole(0, 65_535).optional(),
  PARACHUTE_AGENT_PORT: whole(0, 65_535).optional(),
  PARACHUTE_AGENT_DISCOVERY: z.string().optional(),
  PARACHUTE_HUB_ORIGIN: hubOrigin.optional(),
  PARACHUTE_HUB_ORIGINS: z
    .string()
    .transform((list): string[] => list.match(/[^\s,]+/g) ?? [])
    .pipe(z.array(hubOrigin))
    .optional(),
  PARACHUTE_VAULT_URL: VaultUrl.optional(),
  PARACHUTE_AGENT_DEF_POLL_MS: whole(10, 86_400_000).optional(),
  TANDEM_API_KEY: secret.optional(),
  TANDEM_OAUTH_TOKEN: secret.optional(),
  TANDEM_TELEGRAM_URL: webUrl.default("https://api.telegram.org"),
  TANDEM_MODEL_URL: webUrl.default("https://api.anthropic.com"),
  TANDEM_PUSH_URL: webUrl.optional(),
  TANDEM_HOST: address.optional(),
  TANDEM_PUBLIC_URL: publicUrl.optional(),
  TANDEM_PREVIEW_URL: previewUrl.optional(),
  TANDEM_CLAUDE_PATH: z.string().transform(absolute).optional(),
  TANDEM_RUN_IN_PLACE: z.enum(["0", "1"]).optional(),
  TANDEM_PROXY_LOOKUPS: z.enum(["0", "1"]).optional(),
  TANDEM_SANDBOX: z.enum(SANDBOX_BACKENDS).default(process.platform === "darwin" ? "sandbox-runtime" : "bubblewrap"),
  TANDEM_SECRET_KEY: z
    .string()
    .regex(/^[0-9a-f]{64}$/i, "must be 32 bytes in hex, as from `openssl rand -hex 32`")
    .optional(),
  TANDEM_DATABASE_URL: z
    .url({
      protocol: /^postgres(ql)?$/,
      error:
        "must be a URL like postgres://user:password@host:5432/tandem, with any / ? # or % in the password escaped",
    })
    .optional(),
  TANDEM_NODE_NAME: z.string().regex(SLUG, "must be 1 to 64 letters, digits, - or _").optional(),
  TANDEM_DRAIN_SECONDS: whole(0, 86_400).optional(),
  TANDEM_MAX_TURNS: whole(0, 1000).default(4),
  TANDEM_MAX_PROCESSES: whole(1, 1000).default(8),
  TANDEM_SPARE_PROCESSES: whole(0, 1000).default(1),
  TANDEM_IDLE_SECONDS: whole(0, 86_400).default(600),
  TANDEM_LOG: z.enum(["silent", "error", "warn", "info"]).optional(),
});

/** The variables that say something, without the spaces around them. */
export function givenIn(environment: NodeJS.ProcessEnv): Record<string, string> {
  const given = Object.entries(environment).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : []));
  return Object.fromEntries(given);
}

export type Config = ReturnType<typeof readConfig>;

/** All that Tandem takes from its environment. It never looks at `ANTHROPIC_*` or `CLAUDE_*`. */
export function readConfig(environment: NodeJS.ProcessEnv, options: z.input<typeof Flags>) {
  const { demo, ...flags } = parse(Flags, options, "The command line", "invalid_config");
  const env = parse(Environment, givenIn(environment), "The environment", "invalid_config");
  const { home, namedDir, stateDir, dataDir } = foldersIn(environment, demo);
  // Passing over it would start a new, empty install, and would no longer hide the old one from agents.
  if (!namedDir && environment.PARACHUTE_CHANNEL_STATE_DIR?.trim())
    throw new TandemError("invalid_config", "Rename PARACHUTE_CHANNEL_STATE_DIR to PARACHUTE_AGENT_STATE_DIR.");
  const usualDirs = [stateDir, ...["agent", "channel"].map((name) => join(homedir(), ".parachute", name))];
  const token = env.TANDEM_API_KEY ?? env.TANDEM_OAUTH_TOKEN;
  const databaseUrl = demo ? undefined : env.TANDEM_DATABASE_URL;
  if (databaseUrl && !env.TANDEM_SECRET_KEY) {
    throw new TandemError(
      "invalid_config",
      "TANDEM_DATABASE_URL needs TANDEM_SECRET_KEY, the same on every node. Make one with `openssl rand -hex 32`; an install that is moving has its own in secret.key.",
    );
  }
  if (!databaseUrl && env.TANDEM_MAX_TURNS === 0) {
    throw new TandemError("invalid_config", `"TANDEM_MAX_TURNS" must be at least 1, except in a cluster.`);
  }
  const config = {
    demo,
    role: "serve" as ClusterNode["role"],
    port: env.PORT ?? env.PARACHUTE_AGENT_PORT ?? 1941,
    /** Tandem's own files. */
    dataDir,
    /** What no agent may see. A hub may have its home in the usual place while ours is elsewhere. */
    hidden: [...new Set([home, stateDir, ...[join(homedir(), ".parachute")].filter(existsSync)])],
    /** An address to listen on besides loopback. */
    host: flags.host ?? env.TANDEM_HOST,
    publicUrl: flags.publicUrl ?? env.TANDEM_PUBLIC_URL,
    /** Without its `*.` */
    previewUrl: flags.previewUrl ?? env.TANDEM_PREVIEW_URL,
    claudePath: env.TANDEM_CLAUDE_PATH,
    runsInPlace: env.TANDEM_RUN_IN_PLACE === "1",
    /** A demo keeps apart from a Parachute install. */
    hub: demo
      ? undefined
      : findHub({ home, origin: env.PARACHUTE_HUB_ORIGIN, otherOrigins: env.PARACHUTE_HUB_ORIGINS }),
    /** Where Parachute Agent may have left its state, and how it was told to find agents. It ignored `PARACHUTE_HOME`. */
    original: {
      folders: demo ? [] : [...new Set(namedDir ? [namedDir] : usualDirs)],
      variables: { PARACHUTE_AGENT_DISCOVERY: env.PARACHUTE_AGENT_DISCOVERY },
    },
    vaultUrl: env.PARACHUTE_VAULT_URL,
    vaultPollMs: env.PARACHUTE_AGENT_DEF_POLL_MS,
    sandbox: env.TANDEM_SANDBOX,
    modelUrl: env.TANDEM_MODEL_URL,
    pushUrl: env.TANDEM_PUSH_URL,
    transportDefaults: { telegram: { apiRoot: env.TANDEM_TELEGRAM_URL, stateDir: dirname(dataDir) } },
    credential: token
      ? { token, kind: env.TANDEM_API_KEY ? ("api-key" as const) : ("oauth-token" as const) }
      : undefined,
    /** Set in a cluster. It holds a password, so it is never shown. */
    databaseUrl,
    nodeName: env.TANDEM_NODE_NAME,
    /** How long a stopping daemon lets running turns finish. The rest go on elsewhere, or at its next start. */
    drainMs: (env.TANDEM_DRAIN_SECONDS ?? (databaseUrl ? 60 : 3)) * 1000,
    secretKey: env.TANDEM_SECRET_KEY,
    maxTurns: Math.min(env.TANDEM_MAX_TURNS, env.TANDEM_MAX_PROCESSES),
    maxProcesses: env.TANDEM_MAX_PROCESSES,
    maxSpares: env.TANDEM_SPARE_PROCESSES,
    idleMs: env.TANDEM_IDLE_SECONDS * 1000,
    logLevel: env.TANDEM_LOG ?? (process.stderr.isTTY ? "warn" : "info"),
  };
  checkPreviewDomain(config.previewUrl, [config.publicUrl?.href ?? [], config.hub?.origins ?? []].flat());
  return config;
}

function checkPreviewDomain(previews: URL | undefined, appUrls: string[]): void {
  const names = appUrls.map((url) => new URL(url).hostname).filter((name) => name !== "localhost");
  const shared = previews && names.find((name) => sharesDomain(previews.hostname, name));
  if (!shared) return;
  throw new TandemError(
    "invalid_config",
    `TANDEM_PREVIEW_URL is in the same domain as ${shared}, so an agent's page could set cookies for the app. Give previews another domain.`,
  );
}
