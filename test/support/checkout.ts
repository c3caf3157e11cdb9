import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratchFolder } from "./scratch.ts";

export const REPO = join(import.meta.dirname, "../..");

/** A scratch folder with copies of some of this repository's files, for tests of the launcher and of set-up. */
export function scratchCheckout(...copied: string[]) {
  const folder = scratchFolder();
  const at = (name) => join(folder.path, name);
  const parentMade = (name) => {
    mkdirSync(dirname(at(name)), { recursive: true });
    return at(name);
  };
  for (const name of ["package.json", ...copied]) cpSync(join(REPO, name), at(name), { recursive: true });

  return {
    ...folder,
    at,
    write: (name, text) => writeFileSync(parentMade(name), text),
    link: (name, target) => symlinkSync(target, parentMade(name)),
    shellScript: (name, body) => writeFileSync(parentMade(name), `#!/bin/sh\n${body}\n`, { mode: 0o755 }),
    /** Starts Node as the leader of a process group, as a shell does. Its PATH is the folder `path`. */
    node(args, env = {}) {
      const child = spawn(process.execPath, args, {
        cwd: folder.path,
        env: { HOME: at("home"), PATH: at("path"), ...env },
        detached: true,
      });
      const output = { stdout: "", stderr: "" };
      child.stdout.on("data", (chunk) => (output.stdout += chunk));
      child.stderr.on("data", (chunk) => (output.stderr += chunk));
      const ended = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));
      return { child, output, ended, [Symbol.dispose]: () => child.kill("SIGKILL") };
    },
  };
}

/** A zombie counts as gone: in a container there may be nobody to reap it. */
export function isRunning(pid) {
  return /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout);
}
