import { buffer } from "node:stream/consumers";
import type { Built } from "../backend.ts";
import { startChild } from "../child.ts";
import { isLinuxFrom } from "../entry.ts";
import { READ_TIMEOUT_MS } from "../file-reader.ts";
import type { Namespaces } from "../outer-process.ts";
import { SCRIPTS } from "../scripts.ts";

/** Runs read-file.pl for each file, so no process waits inside, where the agent could end it. That takes Perl and `openat2`. */
export function outsideReader(
  { user, mnt }: Namespaces,
  perl: string | undefined,
  sandbox: { disposed: boolean },
): Built["readFromOutside"] {
  if (!perl || !isLinuxFrom("5.6")) return undefined;
  return async (cwd, path, bytes) => {
    if (sandbox.disposed) return undefined;
    const child = startChild([perl, "-e", SCRIPTS.readFile, "--", process.arch, cwd, path, `${bytes}`], [user, mnt]);
    using _deadline = setTimeout(child.kill, READ_TIMEOUT_MS);
    const [content, { code }] = await Promise.all([buffer(child.pipe(1)), child.ended]);
    return code === 0 ? content : undefined;
  };
}
