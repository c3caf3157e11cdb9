import { lstatSync } from "node:fs";
import { TandemError } from "../model/errors.ts";
import type { Review } from "../model/sandbox.ts";
import type { Access } from "./access.ts";

/**
 * A mount holds a file, not its name: when the host puts another file there, the sandbox has that one unguarded.
 * Call this before anything is mounted, so that a change in between counts as one.
 */
export function createReview(first: Access, resolveAgain: () => Access): (holdsLinks: boolean) => Review {
  const stamp = stampOf(first);
  return (holdsLinks) => {
    try {
      const now = resolveAgain();
      const loose = holdsLinks ? [] : now.links.map(looseLink);
      return { isStale: stampOf(now) !== stamp, warnings: [...now.warnings, ...loose] };
    } catch (error) {
      if (!(error instanceof TandemError)) throw error;
      return { isStale: true, warnings: [error.message] };
    }
  };
}

const looseLink = (link: string) =>
  `${link} is a link, and the agent can replace it. Put what it leads to in its place, or on Linux install Perl.`;

function stampOf({ grants, hidden, readOnly, links }: Access): string {
  return JSON.stringify(
    [grants.map(({ source }) => source), hidden, readOnly, links].map((paths) => paths.map(identify)),
  );
}

/** A file system soon gives a freed inode's number to a new file, hence the time of birth. */
function identify(path: string): string {
  try {
    const { dev, ino, birthtimeNs } = lstatSync(path, { bigint: true });
    return `${path} ${dev} ${ino} ${birthtimeNs}`;
  } catch {
    return path;
  }
}
