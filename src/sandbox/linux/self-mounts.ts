import { type Access, refusal, writablePlaces } from "../access.ts";
import { startChild } from "../child.ts";
import { foldersBetween } from "../host.ts";
import type { Namespaces } from "./namespaces.ts";

/**
 * Enters the namespaces on descriptors 3 and 4, and mounts each path on itself, read-only if the first argument says so.
 * bubblewrap cannot do that for a link, since mount(2) follows it, nor once the sandbox runs.
 * A path that another mount covers is not there, and needs no holding.
 */
const MOUNT_ON_ITSELF = `
  my ($setns, $open_tree, $move_mount, $mount_setattr) = (${process.arch === "arm64" ? 268 : 308}, 428, 429, 442);
  my ($cwd, $no_follow, $clone_all_of_it, $all_of_it, $both_by_descriptor) = (-100, 0x100, 0x9001, 0x9000, 0x44);
  my ($here, $is_read_only, $read_only) = ("", shift eq "ro", pack "Q4", 1, 0, 0, 0);
  syscall($setns, $_, 0) == 0 or die "setns: $!\\n" for 3, 4;
  for my $path (@ARGV) {
    my $place = syscall $open_tree, $cwd, $path, $no_follow;
    next if $place < 0 && $! == 2;
    my $copy = syscall $open_tree, $place, $here, $clone_all_of_it;
    !$is_read_only or syscall($mount_setattr, $copy, $here, $all_of_it, $read_only, 32) == 0 or die "$path: $!\\n";
    syscall($move_mount, $copy, $here, $place, $here, $both_by_descriptor) == 0 or die "$path: $!\\n";
  }`;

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
  const child = startChild([perl, "-e", MOUNT_ON_ITSELF, "--", mode, ...new Set(places)], [user, mnt]);
  const { code, stderr } = await child.ended;
  if (code !== 0) throw new Error(stderr);
}
