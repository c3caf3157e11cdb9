import { statSync } from "node:fs";
import { isCorruption, messageOf } from "../../core/errors.ts";
import { callsOf } from "../../core/worker-calls.ts";
import { schemaOf } from "./copy.ts";
import { openFile } from "./file.ts";

const inWorker = callsOf<{ damageOf: typeof damageOf }>("sqlite-worker");

// Each of these says what is wrong with a SQLite file, in words that follow "is", or nothing if all is well.

/** Looks at the file alone. SQLite would take an empty one for a new database, and delete the log beside it. */
export function lossOf(file: string): string | undefined {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return "missing";
  return stats.size === 0 ? "empty" : undefined;
}

/** Changes nothing. With `isThorough` it reads every page, and blocks this thread meanwhile. */
export function damageOf(file: string, { isThorough = true } = {}): string | undefined {
  const loss = lossOf(file);
  if (loss) return loss;
  using database = openFile(file, { readonly: true });
  try {
    const result = isThorough ? String(database.pragma("quick_check(1)", { simple: true })) : "ok";
    if (result !== "ok") return `damaged (${result.split("\n").at(-1)})`;
    return schemaOf(database) === 0 ? "empty" : undefined;
  } catch (error) {
    if (!isCorruption(error)) throw error;
    return `damaged (${messageOf(error)})`;
  }
}

/** As `damageOf`, in a thread of its own. */
export const findDamage = (file: string) => inWorker("damageOf", file);
