import { statSync } from "node:fs";
import { outputOf } from "../child.ts";
import type { Programs } from "../programs.ts";
import { SCRIPTS } from "../scripts.ts";

/** The first Landlock version that can tell a sandbox's own Unix sockets from the host's. */
const VERSION_WITH_SOCKETS = 9;

/** Asks what this host's kernel and programs can do: each program once, and again when it has changed or failed. */
export function createAbilities(programs: Programs) {
  const answers = new Map<string, string>();

  async function ask(program: string, args: string[]): Promise<string> {
    const key = `${program} ${statSync(program).ctimeMs}`;
    const answer = answers.get(key) ?? (await outputOf([program, ...args]));
    answers.set(key, answer);
    return answer;
  }

  /** A command prefix under which only the sandbox's own Unix sockets connect. */
  async function socketGuard(): Promise<string[] | undefined> {
    const perl = programs.perl();
    if (!perl) return undefined;
    const landlock = ["-e", SCRIPTS.landlock, "--"];
    const version = await ask(perl, landlock).catch(() => "");
    return Number(version) >= VERSION_WITH_SOCKETS ? [perl, ...landlock] : undefined;
  }

  return async () => {
    const bwrap = programs.need("bwrap");
    const [help, guard] = await Promise.all([ask(bwrap, ["--help"]), socketGuard()]);
    return { bwrap, canSizeTmpfs: help.includes("--size"), socketGuard: guard };
  };
}
