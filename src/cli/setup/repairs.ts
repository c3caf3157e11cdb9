import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { planPrograms } from "../../../scripts/setup/program-plan.js";
import { TandemError } from "../../core/errors.ts";
import type { Finding } from "../../core/finding.ts";
import { restore } from "../commands/backup.ts";
import { restartService } from "../commands/service.ts";
import { readSecret, shownTime } from "../console.ts";
import type { Context } from "../context.ts";
import { isKeyGood, KEY_QUESTION, storeKey } from "./key.ts";

export interface Repair {
  /** Says all that it would do, to be answered with yes or no. */
  question: string;
  run(): Promise<unknown>;
}

/** What `doctor --fix` can do about these findings. None of it deletes anything, or widens what an agent can reach. */
export function repairsFor(findings: Finding[], context: Context): Repair[] {
  const isSandboxAmiss = findings.some(({ check, status }) => check.startsWith("sandbox") && status !== "ok");
  const named = findings.flatMap(({ remedy }) => (remedy ? repairOf(remedy, context) : []));
  return [...(isSandboxAmiss && !context.remoteUrl ? missingPrograms() : []), ...named];
}

function repairOf(remedy: NonNullable<Finding["remedy"]>, context: Context): Repair[] {
  if (remedy.kind === "login") {
    const { name, url } = remedy;
    return [{ question: `Enter the credential ${name} now?`, run: () => replaceKey(context, name, url) }];
  }
  // The rest can only be done on the daemon's own machine.
  if (context.remoteUrl) return [];
  const { config } = context;
  switch (remedy.kind) {
    case "restore":
      return [
        {
          question: `Restore the backup of ${shownTime(remedy.createdAt)}? It lacks what came later. The present data is kept beside it.`,
          run: () => restore(config, remedy.file, true),
        },
      ];
    case "start-service":
      return [{ question: "Start the service?", run: () => restartService(config) }];
    case "restart-service":
      return [{ question: "Restart the service? Running turns go on afterwards.", run: () => restartService(config) }];
  }
}

async function replaceKey(context: Context, name: string, url?: string): Promise<void> {
  const input = { token: (await readSecret(KEY_QUESTION)).trim(), url };
  if (context.client.url() && !(await isKeyGood(context, input)))
    throw new TandemError("invalid_request", "Nothing was stored.");
  await storeKey(context, name, input);
}

/** The same programs, by the same commands, as set-up installs in a checkout. */
function missingPrograms(): Repair[] {
  const folders = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin", "/sbin"].filter(Boolean);
  const plan = planPrograms("run", {
    platform: process.platform,
    has: (command) => folders.some((folder) => existsSync(join(folder, command))),
    isRoot: process.getuid?.() === 0,
    onTerminal: true,
  });
  if (!plan || plan.action === "tell") return [];
  const env = { ...process.env, PATH: folders.join(delimiter), DEBIAN_FRONTEND: "noninteractive" };
  async function run(): Promise<void> {
    // Under the launcher, sudo has no terminal of its own and must ask on stdin. The doctor's next look judges the outcome.
    for (const command of plan?.commands ?? [])
      spawnSync(command.replace(/^sudo /, "sudo -S "), { shell: true, env, stdio: ["inherit", 2, 2] });
  }
  return [{ question: `Install ${plan.missing.join(", ")}, with "${plan.commands.join(" && ")}"?`, run }];
}
