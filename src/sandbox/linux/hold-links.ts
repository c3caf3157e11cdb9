import { join, relative } from "node:path";
import type { Access } from "../access.ts";
import { startChild } from "../child.ts";
import { foldersBetween, isBelow } from "../host.ts";
import type { Namespaces } from "./namespaces.ts";

/**
 * Enters the namespaces on descriptors 3 and 4, and mounts each argument on itself. bubblewrap cannot do that for a
 * link, since mount(2) follows it. A path that another mount covers is not there, and needs no holding.
 */
const MOUNT_ON_ITSELF = `
  my ($setns, $open_tree, $move_mount, $here) = (${process.arch === "arm64" ? 268 : 308}, 428, 429, "");
  my ($cwd, $no_follow, $clone_all_of_it, $both_by_descriptor) = (-100, 0x100, 0x9001, 0x44);
  syscall($setns, $_, 0) == 0 or die "setns: $!\\n" for 3, 4;
  for my $path (@ARGV) {
    my $place = syscall $open_tree, $cwd, $path, $no_follow;
    next if $place < 0 && $! == 2;
    my $copy = syscall $open_tree, $place, $here, $clone_all_of_it;
    syscall($move_mount, $copy, $here, $place, $here, $both_by_descriptor) == 0 or die "$path: $!\\n";
  }`;

/**
 * Makes a mount point of each protected link and of the folders above it, so that none can be removed or renamed.
 * Nothing of the agent's may run in the sandbox yet. Rejects if this host cannot do it.
 */
export async function holdLinks({ links, grants }: Access, { user, mnt }: Namespaces, perl?: string): Promise<void> {
  if (links.length === 0) return;
  if (!perl) throw new Error("Perl is not installed");
  const places = grants
    .filter(({ writable }) => writable)
    .flatMap(({ source, target }) =>
      links
        .filter((link) => isBelow(link, source))
        .map((link) => join(target, relative(source, link)))
        .flatMap((place) => [...foldersBetween(target, place), place]),
    );
  const child = startChild([perl, "-e", MOUNT_ON_ITSELF, "--", ...new Set(places)], [user, mnt]);
  const { code, stderr } = await child.ended;
  if (code !== 0) throw new Error(stderr);
}
