import { existsSync } from "node:fs";
import { join } from "node:path";
import { TandemError } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import type { Parachute } from "../core/ports/parachute.ts";
import type { Db } from "../db/database.ts";
import { readMark, saveMark } from "../db/settings.ts";
import type { OriginalImportDeps } from "../parachute/original/import-run.ts";
import { createThreadImporter } from "../parachute/original/threads.ts";
import { listedVaults, register } from "../parachute/services-file.ts";
import { type Config, VERSION } from "./config.ts";
import type { Deployment } from "./deployment.ts";
import { INSTALL_ROOT } from "./program-copy.ts";

/** Any of these shows that Parachute Agent has used a folder. */
const SIGNS = ["channels.json", "agent-vaults.json", "credentials.json", "sessions"];
const IMPORTED = "original";

type Deps = Omit<OriginalImportDeps, "threads" | "imported" | "readRules" | "variables" | "usualVaultUrl"> &
  Pick<Deployment, "exclusively"> & { db: Db };

export function createParachute(config: Config, { db, exclusively, ...services }: Deps): Parachute {
  const hub = config.hub?.isInstalled ? config.hub : undefined;
  const holdsState = (folder: string) => SIGNS.some((name) => existsSync(join(folder, name)));
  const deps: OriginalImportDeps = {
    ...services,
    threads: createThreadImporter(db),
    variables: { ...config.original.variables, PARACHUTE_VAULT_URL: config.vaultUrl },
    usualVaultUrl: config.hub?.url ?? "http://127.0.0.1:1940",
    readRules: async (file) => (await import("../transports/telegram/access-file.ts")).readAccessFile(file),
    imported: {
      has: async (what) => (await readMark(db, `${IMPORTED}:${what}`)) !== undefined,
      add: (what) => saveMark(db, `${IMPORTED}:${what}`, new Date().toISOString()),
    },
  };
  let registration: Finding[] = [];

  async function original() {
    const folder = config.original.folders.find(holdsState);
    return folder === undefined ? undefined : { folder, importedAt: await readMark(db, IMPORTED) };
  }

  return {
    original,
    vaults: async () => hub && listedVaults(hub),

    async register(port) {
      if (hub) registration = [await register(hub, { port, version: VERSION, installDir: INSTALL_ROOT })];
    },

    async findings() {
      const found = await original();
      if (!found || found.importedAt) return registration;
      const detail = `Parachute Agent has left its state in ${found.folder}.`;
      const fix = "`tandem import --dry-run` shows what Tandem would take over, and `tandem import` does it.";
      return [...registration, { check: "import", status: "warn", detail, fix }];
    },

    async importOriginal({ from, ...options }) {
      const places = from === undefined ? config.original.folders : [from];
      const folder = places.find(holdsState);
      if (folder === undefined) {
        throw new TandemError(
          "not_found",
          `Parachute Agent has left no state in ${places.join(" or ") || "a demo"}. Name its folder with --from, or import notes with \`tandem import DIR\`.`,
        );
      }
      const { importOriginal } = await import("../parachute/original/import.ts");
      const report = await exclusively("import", () => importOriginal(deps, folder, options));
      if (!options.dryRun) await saveMark(db, IMPORTED, new Date().toISOString());
      return { folder, ...report };
    },
  };
}
