import { release } from "node:os";
import { refusal } from "./access.ts";
import type { ProcessCaps } from "./caps/meter.ts";
import { SCRIPTS } from "./scripts.ts";

/** Descriptors that every sandbox's first process is given, after stdin, stdout and stderr. entry.sh knows the first two. */
export const FD = { script: 3, files: 4, info: 5 } as const;

/** The size of /tmp, and of /dev/shm. */
export const TMP_BYTES = 2 ** 30;

/** Runtimes set aside far more memory than they use, and the limit on one process counts all of that. */
const LEAST_PROCESS_MB = 4096;

const KEPT_BY_BASH = ["BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "SHELLOPTS", "UID"];

export interface Launch {
  program: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
}

/**
 * The arguments of the bash that runs first inside: it says that the sandbox is ready, then waits for its script.
 * This way an agent's variables are in no command line, and never act on a program that runs on the host.
 * Without `--norc`, bash takes a socket on stdin for a remote login and runs the agent's ~/.bashrc.
 */
export const ENTRY_ARGS = ["--norc", "-c", `echo >&${FD.script} && eval "$(cat <&${FD.script})"`];

export const isLinuxFrom = (version: string) =>
  process.platform === "linux" && release().localeCompare(version, "en", { numeric: true }) >= 0;

export function quote(...words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
}

/** What that bash is sent: its arguments, which cannot be in a command line, and entry.sh. */
export function entryScript(
  { program, args, env, cwd }: Launch,
  caps: ProcessCaps,
  { servesFiles }: { servesFiles: boolean },
): string {
  for (const [name, value] of Object.entries(env)) {
    if (!/^[A-Za-z_]\w*$/.test(name) || value.includes("\0")) {
      throw refusal(
        `The variable "${name}" cannot be set. Use letters, digits and _ in a name, and no NUL in a value.`,
      );
    }
    if (KEPT_BY_BASH.includes(name)) throw refusal(`The variable "${name}" is the shell's own. Give it another name.`);
  }
  if (args.some((arg) => arg.includes("\0"))) throw refusal("An argument holds a NUL character. Remove it.");
  const isLinux = process.platform === "linux";
  // These limits bound what can happen between two looks of the watchdog. They are above the caps, so that it sees those passed.
  const memory = isLinux ? `${Math.max(caps.maxSandboxMemoryMb * 1.25, LEAST_PROCESS_MB) * 1024}` : "";
  // An older kernel counts all of the user's processes, not the sandbox's.
  const countsBySandbox = isLinuxFrom("5.14");
  const processes = countsBySandbox ? `${caps.maxSandboxProcesses * 2}` : "";
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  return `set -- ${quote(servesFiles ? "yes" : "", cwd, memory, processes, program, ...variables, "--", program, ...args)}\n${SCRIPTS.entry}`;
}
