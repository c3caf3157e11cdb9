import { existsSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { messageOf } from "../core/errors.ts";
import { refusal } from "./access.ts";
import { isBelow } from "./host.ts";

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
