import { accessSync, constants } from "node:fs";
import { isAbsolute, join } from "node:path";
import { missingProgram, unavailable } from "./diagnosis.ts";
import { isBelow, realHost, trace } from "./host.ts";
import type { WritableHistory } from "./writable-history.ts";

const SBIN = ["/usr/local/sbin", "/usr/sbin", "/sbin"];

export type Programs = ReturnType<typeof createPrograms>;

/**
 * Finds the programs that run on the host, so one in a folder that an agent can write is passed over. It looks anew on
 * every call, so that installing or mending a program needs no restart.
 */
export function createPrograms(history: WritableHistory) {
  function isUsable(path: string): boolean {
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
      .filter(isAbsolute)
      .map((folder) => join(folder, name))
      .filter(isUsable);
  const find = (name: string) => findAll(name)[0];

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
