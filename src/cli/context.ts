import type { Command } from "commander";
import { type Config, readConfig } from "../daemon/config.ts";
import type { Db } from "../db/database.ts";
import { type Client, createClient } from "./client.ts";

/** What commands work with. Each part is made when first asked for, so `--help` needs no valid environment. */
export interface Context {
  readonly config: Config;
  readonly client: Client;
  /** For the few commands that also work while the daemon is stopped. */
  withDatabase<Result>(use: (db: Db) => Promise<Result>): Promise<Result>;
}

export function createContext(program: Command): Context {
  let config: Config | undefined;
  return {
    get config() {
      config ??= readConfig(process.env, program.opts());
      return config;
    },
    get client() {
      return createClient(this.config);
    },
    async withDatabase(use) {
      const { openDatabase, refuseBesideOlderDaemon } = await import("../daemon/state.ts");
      await refuseBesideOlderDaemon(this.config);
      await using db = await openDatabase(this.config);
      return await use(db);
    },
  };
}
