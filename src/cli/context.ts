import { isAbsolute, resolve } from "node:path";
import type { Command } from "commander";
import { z } from "zod";
import { TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import { type Config, givenIn, readConfig, secret, webUrl } from "../daemon/config.ts";
import type { Db } from "../db/database.ts";
import { type Client, localClient, remoteClient } from "./client.ts";
import { UsageError } from "./exit-codes.ts";

const Target = z.object({
  TANDEM_URL: webUrl
    .refine((url) => !/[?#@]/.test(url), "must be the address alone, such as https://tandem.example.net")
    .transform((url) => url.replace(/(\/app)?\/*$/, ""))
    .optional(),
  TANDEM_TOKEN: secret.optional(),
});

/** What commands work with. Each part is made when first asked for, so `--help` needs no valid environment. */
export interface Context {
  /** This machine's own install. Asking for it throws under TANDEM_URL, so no command can act on it by mistake. */
  readonly config: Config;
  /** The same, also under TANDEM_URL: this machine's agents are the ones that can read a download. */
  readonly localConfig: Config;
  readonly client: Client;
  /** The daemon that TANDEM_URL names. */
  readonly remoteUrl: string | undefined;
  /** Whether TANDEM_TOKEN is set. A command that has both ways then asks the daemon, and leaves its files alone. */
  readonly hasToken: boolean;
  /** For the few commands that also work while the daemon is stopped. */
  withDatabase<Result>(use: (db: Db) => Promise<Result>): Promise<Result>;
  /** Makes a path absolute that the daemon is to open, and not this command. */
  daemonPath(path: string): string;
}

export function createContext(program: Command, environment = process.env): Context {
  let config: Config | undefined;

  function target() {
    const given = parse(Target, givenIn(environment), "The environment", "invalid_config");
    if (given.TANDEM_URL && program.opts().demo)
      throw new UsageError("--demo means the demo on this machine, but TANDEM_URL is set. Leave out one of them.");
    return { url: given.TANDEM_URL, token: given.TANDEM_TOKEN };
  }

  return {
    get config() {
      const { url } = target();
      if (url)
        throw new UsageError(
          `This command works only on the machine that it is run on, and TANDEM_URL points at ${url}. Run it there, or unset TANDEM_URL to act on this machine.`,
        );
      return this.localConfig;
    },
    get localConfig() {
      config ??= readConfig(environment, program.opts());
      return config;
    },
    get client() {
      const { url, token } = target();
      if (!url) return localClient(this.config, token);
      if (token) return remoteClient(url, token);
      throw new TandemError(
        "invalid_config",
        "TANDEM_URL needs TANDEM_TOKEN. Make one on that machine, with `tandem token --scope agent:admin`.",
      );
    },
    get remoteUrl() {
      return target().url;
    },
    get hasToken() {
      const { url, token } = target();
      return Boolean(url ?? token);
    },
    async withDatabase(use) {
      const { config } = this;
      const { openDatabase, refuseBesideOlderDaemon } = await import("../daemon/state.ts");
      await refuseBesideOlderDaemon(config);
      await using db = await openDatabase(config);
      return await use(db);
    },
    daemonPath(path) {
      const { url } = target();
      if (url && !isAbsolute(path))
        throw new UsageError(`${path} would be opened by the Tandem at ${url}. Give its full path on that machine.`);
      return resolve(path);
    },
  };
}
