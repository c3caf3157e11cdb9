import { type Access, refusal, writablePathsInside } from "../access.ts";
import { startChild } from "../child.ts";
import { foldersBetween } from "../host.ts";
import type { Namespaces } from "../outer-process.ts";
import { SCRIPTS } from "../scripts.ts";

/**
 * Makes a mount point of each protected link and of the folders above it, so that none can be removed or renamed.
 * Nothing of the agent's may run in the sandbox yet.
 */
export async function holdLinks({ links, grants }: Access, namespaces: Namespaces, perl?: string): Promise<void> {
  if (links[0] && !perl) {
    throw refusal(
      `${links[0]} is a link that the agent must not replace, and holding it takes Perl. ` +
        "Install Perl, or put what the link leads to in its place.",
    );
  }
  const paths = links
    .flatMap((link) => writablePathsInside(link, grants))
    .flatMap((path) => [...grants.flatMap(({ target }) => foldersBetween(target, path)), path]);
  await mountOnItself("as-is", paths, namespaces, perl);
}

export function mountReadOnly(paths: string[], namespaces: Namespaces, perl?: string): Promise<void> {
  return mountOnItself("ro", paths, namespaces, perl);
}

async function mountOnItself(mode: "ro" | "as-is", paths: string[], { user, mnt }: Namespaces, perl?: string) {
  if (paths.length === 0) return;
  if (!perl) throw new Error("Perl is not installed");
  const child = startChild([perl, "-e", SCRIPTS.selfMounts, "--", process.arch, mode, ...new Set(paths)], [user, mnt]);
  const { code, stderr } = await child.ended;
  if (code !== 0) throw new Error(stderr);
}
