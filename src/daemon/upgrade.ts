import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { Finding } from "../core/finding.ts";
import { VERSION } from "./config.ts";
import { dependenciesOf, INSTALL_ROOT, RUNNING_ROOT } from "./program-copy.ts";

const check = "version";
const RESTART =
  "Restart Tandem when it suits you: nothing is lost. Under systemd, run `systemctl --user restart tandem`.";

export const RunningProgram = z.object({
  version: z.string(),
  /** Of the install, when the program started. */
  fingerprint: z.string().optional(),
  isCopy: z.boolean(),
  isMeantInPlace: z.boolean(),
});
export type RunningProgram = z.infer<typeof RunningProgram>;

/** Describes this process's program. Call it at the start. */
export function describeProgram(isMeantInPlace: boolean): RunningProgram {
  return { version: VERSION, fingerprint: fingerprint(), isCopy: RUNNING_ROOT !== INSTALL_ROOT, isMeantInPlace };
}

/** Says whether the install has changed since `running` started, so that a restart is due. */
export function checkVersion(running: RunningProgram): Finding {
  if (fingerprint() !== running.fingerprint) {
    const version = installedVersion();
    const what =
      version && version !== running.version ? `Tandem ${version} is installed` : "The installed Tandem has changed";
    const meanwhile = running.isCopy ? "works on as it was" : "may fail on a part that it has not loaded yet";
    return {
      check,
      status: "warn",
      detail: `${what}, so a restart is due. The daemon (${running.version}) ${meanwhile}.`,
      fix: RESTART,
    };
  }
  if (running.isCopy || running.isMeantInPlace)
    return { check, status: "ok", detail: `Tandem ${running.version} is running, as it is installed.` };
  return {
    check,
    status: "warn",
    detail:
      "The daemon could not copy its program into the data folder, so an upgrade can break it until it is restarted.",
    fix: "Free 1 GB there, and see that its disk is not mounted noexec. If the install never changes, set TANDEM_RUN_IN_PLACE=1.",
  };
}

/** The names of the built files hold hashes of their contents. Undefined for an install that is not whole. */
function fingerprint(): string | undefined {
  try {
    const hash = createHash("sha256");
    const cli = join(INSTALL_ROOT, "dist/cli");
    for (const name of readdirSync(cli).sort())
      if (name.endsWith(".js")) hash.update(`${name} ${statSync(join(cli, name)).size}\n`);
    const files = [
      ...["package.json", "dist/cli/program.js", "dist/web/index.html"].map((name) => join(INSTALL_ROOT, name)),
      ...dependenciesOf(INSTALL_ROOT).map(({ path }) => join(path, "package.json")),
    ];
    for (const file of files.filter(existsSync)) hash.update(readFileSync(file));
    return hash.digest("hex");
  } catch {
    return undefined;
  }
}

function installedVersion(): string | undefined {
  try {
    return JSON.parse(readFileSync(join(INSTALL_ROOT, "package.json"), "utf8")).version;
  } catch {
    return undefined;
  }
}
