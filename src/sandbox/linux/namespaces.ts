import { closeSync, openSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { isAlive, type OuterProcess } from "../outer-process.ts";

/** Descriptors of a sandbox's network and mount namespaces, and of the user namespace that governs them. */
export type Namespaces = Record<"user" | "net" | "mnt", number>;

/** Opens them while bubblewrap is still setting up. Throws its stderr if it has failed. */
export async function catchNamespaces({ initPid, child }: OuterProcess, opened: DisposableStack): Promise<Namespaces> {
  const pid = await initPid;
  const open = (name: string) => opened.adopt(openSync(`/proc/${pid}/ns/${name}`, "r"), closeSync);
  try {
    while (pid && isAlive(pid)) {
      // Until its ids are mapped, a program that enters the namespace has no rights in it.
      if (readFileSync(`/proc/${pid}/gid_map`).length > 0)
        return { user: open("user"), net: open("net"), mnt: open("mnt") };
      await sleep(1);
    }
  } catch (error) {
    if (pid && isAlive(pid)) throw error;
  }
  throw new Error((await child.ended).stderr);
}
