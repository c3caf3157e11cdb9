import { release } from "node:os";
import { refusal } from "./access.ts";
import { fileReaderScript } from "./file-reader.ts";

/** Descriptors that every sandbox's first process is given, after stdin, stdout and stderr. */
export const FD = { script: 3, files: 4, info: 5 } as const;

export const CAPS = { memoryBytes: 4 * 2 ** 30, processes: 1024, tmpBytes: 2 ** 30 } as const;

const KEPT_BY_BASH = ["BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "SHELLOPTS", "UID"];

export interface Launch {
  program: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
}

/**
 * The arguments of the bash that runs first inside: it says that the sandbox stands, then waits for its script.
 * This way an agent's variables are in no command line, and never act on a program that runs on the host.
 * Without `--norc`, bash takes a socket on stdin for a remote login and runs the agent's ~/.bashrc.
 */
export const ENTRY_ARGS = ["--norc", "-c", `echo >&${FD.script} && eval "$(cat <&${FD.script})"`];

export function quote(...words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
}

/** The script that sets the caps, answers with a line once the program is about to run, and becomes it. */
export function entryScript({ program, args, env, cwd }: Launch): string {
  for (const [name, value] of Object.entries(env)) {
    if (!/^[A-Za-z_]\w*$/.test(name) || value.includes("\0")) {
      throw refusal(
        `The variable "${name}" cannot be set. Use letters, digits and _ in a name, and no NUL in a value.`,
      );
    }
    if (KEPT_BY_BASH.includes(name)) throw refusal(`The variable "${name}" is the shell's own. Give it another name.`);
  }
  if (args.some((arg) => arg.includes("\0"))) throw refusal("An argument holds a NUL character. Remove it.");
  return [
    // Node passes on descriptors that the daemon itself inherited, and each is a way out.
    `for fd in /dev/fd/*; do fd=\${fd##*/}; [ "$fd" -gt ${FD.files} ] && eval "exec $fd>&-"; done`,
    // Where the host's own limit is lower, it stays.
    ...limits().map((limit) => `ulimit ${limit} 2>/dev/null`),
    `cd ${quote(cwd)} || exit`,
    `[ -f ${quote(program)} -a -x ${quote(program)} ] || { echo ${quote(program)} is not a program >&2; exit 126; }`,
    `( ${fileReaderScript(FD.files)} </dev/null >/dev/null 2>&1 ${FD.script}>&- & )`,
    `exec ${FD.files}>&-`,
    `echo >&${FD.script}`,
    `export ${quote(...Object.entries(env).map(([name, value]) => `${name}=${value}`))}`,
    `exec ${quote(program, ...args)} ${FD.script}>&-`,
  ].join("\n");
}

function limits(): string[] {
  const noCoreDumps = "-c 0";
  if (process.platform !== "linux") return [noCoreDumps];
  // An older kernel counts all of the user's processes, not the sandbox's.
  const countsBySandbox = release().localeCompare("5.14", "en", { numeric: true }) >= 0;
  return [noCoreDumps, `-d ${CAPS.memoryBytes / 1024}`, ...(countsBySandbox ? [`-u ${CAPS.processes}`] : [])];
}
