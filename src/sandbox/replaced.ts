import { TandemError } from "../core/errors.ts";
import type { Access } from "./access.ts";
import { identify } from "./host.ts";

/**
 * A mount holds a file, not its name: when the host puts another file there, the sandbox has that one unguarded.
 * Call this before anything is mounted, so that a change in between counts as one.
 */
export function trackReplaced(first: Access, resolveAgain: () => Access) {
  const stamp = stampOf(first);
  const held = new Map(first.readOnly.map((path) => [path, identify(path)]));
  return {
    isStale(): boolean {
      try {
        return stampOf(resolveAgain()) !== stamp;
      } catch (error) {
        if (error instanceof TandemError) return true;
        throw error;
      }
    },

    /** The read-only paths that have had another file put in their place since the last call. */
    take(): string[] {
      return [...held].flatMap(([path, before]) => {
        const now = identify(path);
        held.set(path, now);
        return now && now !== before ? [path] : [];
      });
    },
  };
}

function stampOf({ grants, hidden, readOnly, links, gitFolders }: Access): string {
  const lists = [grants.map(({ source }) => source), hidden, readOnly, links, gitFolders.map(({ own }) => own)];
  return JSON.stringify(lists.map((paths) => paths.map((path) => [path, identify(path)])));
}
