import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { asTerminal, onPty } from "../../src/sandbox/pty.ts";
import { poll } from "./poll.ts";
import { quickNodeFlags } from "./quick-node.ts";
import { actAs } from "./users.ts";

/** Gives `env` with a `tandem` on its PATH, and these other programs, each as the text of a shell script. */
export function withPrograms(env, programs = {}) {
  const bin = join(env.HOME, "bin");
  mkdirSync(bin, { recursive: true });
  const tandem = `exec ${actAs().tandemCommand(env.HOME, quickNodeFlags()).join(" ")} "$@"`;
  for (const [name, script] of Object.entries({ tandem, ...programs }))
    writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return { ...env, PATH: `${bin}:${env.PATH}` };
}

/** Runs a line of shell on a real terminal. */
export function onTerminal(env, line) {
  const plain = { program: "/bin/sh", args: ["-c", line], env, cwd: env.HOME };
  const launch = onPty(plain, { cols: 200, rows: 50 }, { perl: () => "perl" });
  const child = spawn(launch.program, launch.args, launch);
  const exited = once(child, "close").then(([code]) => code);
  const terminal = asTerminal({ stdin: child.stdin, stdout: child.stdout, exited, kill: () => child.kill("SIGKILL") });
  child.stdin.on("error", () => {});
  let raw = "";
  let readUpTo = 0;
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    raw += chunk;
  });
  const text = () => stripVTControlCharacters(raw).replaceAll("\r", "");
  return {
    exited,
    text,
    type: (keys) => terminal.write(Buffer.from(keys)),

    /** Waits for words that come after those last waited for, and then types. */
    async at(words, keys = "") {
      await poll(() => text().slice(readUpTo)).toContain(words);
      readUpTo = text().indexOf(words, readUpTo) + words.length;
      if (keys) terminal.write(Buffer.from(keys));
    },

    [Symbol.asyncDispose]: terminal.hangUp,
  };
}
