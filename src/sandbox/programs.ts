import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { messageOf } from "../core/errors.ts";
import { refusal } from "./access.ts";
import { missingProgram, unavailable } from "./diagnosis.ts";
import { isBelow, realHost, trace } from "./host.ts";

const SBIN = ["/usr/local/sbin", "/usr/sbin", "/sbin"];

export type Programs = ReturnType<typeof createPrograms>;

/**
 * Finds the programs that run on the host, so one in a folder that an agent can write is passed over. It looks anew on
 * every call, so that installing or mending a program needs no restart.
 */
export function createPrograms(history: WritableHistory) {
  function isUsable(path: string): boolean {
    // Most folders lack it, and an exception costs more than all the rest.
    if (!existsSync(path)) return false;
    try {
      accessSync(path, constants.X_OK);
    } catch {
      return false;
    }
    const { real, kind, links } = trace(realHost, path);
    return kind === "file" && ![real, ...links].some(history.covers);
  }

  const findAll = (name: string) =>
    [...(process.env.PATH ?? "").split(":"), ...SBIN]
      .values()
      .filter(isAbsolute)
      .map((folder) => join(folder, name))
      .filter(isUsable);
  const find = (name: string) => findAll(name).next().value;

  return {
    find,
    /** The real path of a Perl that also runs inside a sandbox, where only /usr is sure to be. */
    perl: () =>
      findAll("perl")
        .map((path) => trace(realHost, path).real)
        .find((path) => isBelow(path, "/usr")),
    need(name: string): string {
      const path = find(name);
      if (!path) throw unavailable(missingProgram(name));
      return path;
    },
  };
}

export type WritableHistory = ReturnType<typeof createWritableHistory>;

/**
 * The host folders that any agent has been able to write. What lies in them may be an agent's work.
 * Without a `file` it forgets them at each restart, so it vouches only for links directly in `/`.
 */
export function createWritableHistory(file?: string) {
  let known: string[] | undefined;
  const folders = () => (known ??= file && existsSync(file) ? read(file) : []);
  const covers = (path: string) => folders().some((folder) => isBelow(path, folder));

  return {
    record(added: string[]): void {
      const all = [...new Set([...folders(), ...added])];
      if (all.length === folders().length) return;
      if (file) writeFileAtomic.sync(file, JSON.stringify(all, null, 2), { mode: 0o600 });
      known = all;
    },
    covers,
    mayBePlanted: (link: string) => covers(link) || (!file && dirname(link) !== "/"),
  };
}

function read(file: string): string[] {
  try {
    return z.array(z.string()).parse(JSON.parse(readFileSync(file, "utf8")));
  } catch (error) {
    throw refusal(`${file} is not a readable JSON list of folders (${messageOf(error)}). Mend it, or delete it.`);
  }
}
