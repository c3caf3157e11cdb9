import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { isWithin } from "../core/ports/sandbox.ts";
import { realHost } from "../sandbox/host.ts";
import { kindOf, readText, realPathOf } from "./files.ts";
import { commandsOfManager, managerFilesFor } from "./hook-managers.ts";
import { programsIn } from "./shell-programs.ts";

/** Scripts that name one another through links could otherwise go on for ever. */
const MAX_PROGRAMS = 1000;

/** Where a path in a setting or a script is. Links stay in it, since they too have to be protected. */
export function locate(folder: string, path: string): string {
  return path.startsWith("~/") ? join(homedir(), path.slice(1)) : resolve(folder, path);
}

/** Some hooks and shell commands that run in `top`, and all that their scripts and hook managers start in turn. */
export function startedBy({ hooks = [], commands }: { hooks?: string[]; commands: string[] }, top: string): string[] {
  const programs = new Set(hooks);
  /** Folders of programs, and the files of hook managers. */
  const others = new Set<string>();

  function addAllIn(text: string, ownFolder?: string): void {
    for (const named of programsIn(text, ownFolder)) {
      const path = locate(top, named);
      const isFolder = kindOf(realPathOf(path)) === "folder";
      if (!isFolder && !named.endsWith("/")) programs.add(path);
      if (!named.endsWith("/") || isWithin(top, realPathOf(path))) continue;
      others.add(path);
      for (const name of realHost.list(realPathOf(path))) programs.add(join(path, name));
    }
  }

  for (const command of commands) addAllIn(command);
  for (const program of programs) {
    const text = readText(realPathOf(program));
    if (programs.size > MAX_PROGRAMS || text === undefined || text.includes("\0")) continue;
    const isShell = text.startsWith("#!") ? /^#!.*sh\b/.test(text) : /(\.(ba|z)?sh|\/[^./]+)$/.test(program);
    if (isShell) addAllIn(text, dirname(program));
    if (!isShell && !hooks.includes(program)) continue;
    for (const file of managerFilesFor(text).map((name) => join(top, name))) {
      others.add(file);
      addAllIn(commandsOfManager(readText(realPathOf(file)) ?? ""));
    }
  }
  return [...programs, ...others];
}
