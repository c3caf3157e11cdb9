import { type Access, refusal, writablePlaces } from "../access.ts";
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
  const places = links
    .flatMap((link) => writablePlaces(link, grants))
    .flatMap((place) => [...grants.flatMap(({ target }) => foldersBetween(target, place)), place]);
  await mountOnItself("as-is", places, namespaces, perl);
}

export function mountReadOnly(places: string[], namespaces: Namespaces, perl?: string): Promise<void> {
  return mountOnItself("ro", places, namespaces, perl);
}

async function mountOnItself(mode: "ro" | "as-is", places: string[], { user, mnt }: Namespaces, perl?: string) {
  if (places.length === 0) return;
  if (!perl) throw new Error("Perl is not installed");
  const child = startChild([perl, "-e", SCRIPTS.selfMounts, "--", process.arch, mode, ...new Set(places)], [user, mnt]);
  const { code, stderr } = await child.ended;
  if (code !== 0) throw new Error(stderr);
}
