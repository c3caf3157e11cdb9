import { type FSWatcher, watch } from "node:fs";
import { join } from "node:path";

/** An editor saves, and a rename arrives, in several steps. */
const SETTLE_MS = 120;
/** For changes that the system does not report, as on a network drive. */
const RECHECK_MS = 30_000;
/** For a folder that is not there, or that the system will not watch. */
const POLL_MS = 1000;

/** Says which files may have changed, or with undefined that any may have. Each folder has a watch of its own. */
export function createWatcher(root: string, onChange: (files?: string[]) => void) {
  const watchers = new Map<string, FSWatcher>();
  const dirty = new Set<string>();
  let settling: NodeJS.Timeout | undefined;
  let recheck: NodeJS.Timeout | undefined;
  let isPartial = false;
  let isClosed = false;

  function note(folder: string, name: string | null): void {
    if (name?.startsWith(".")) return;
    dirty.add(join(folder, name ?? ""));
    settling ??= setTimeout(() => {
      const files = [...dirty];
      dirty.clear();
      settling = undefined;
      onChange(files);
    }, SETTLE_MS);
  }

  function stopWatching(): void {
    for (const watcher of watchers.values()) watcher.close();
    watchers.clear();
  }

  return {
    has: (folder: string) => watchers.has(folder),

    /** Watches each folder that `list` reads, anew, since one of the same name may have taken its place. */
    async during<Result>(list: (onFolder: (folder: string) => void) => Promise<Result>): Promise<Result> {
      clearTimeout(recheck);
      stopWatching();
      isPartial = false;
      try {
        return await list((folder) => {
          try {
            if (isClosed) return;
            const watcher = watch(join(root, folder), (_event, name) => note(folder, name));
            watchers.set(
              folder,
              watcher.on("error", () => note(folder, null)),
            );
          } catch {
            isPartial = true;
          }
        });
      } catch (error) {
        isPartial = true;
        throw error;
      } finally {
        if (!isClosed) recheck = setTimeout(() => onChange(), isPartial ? POLL_MS : RECHECK_MS);
      }
    },

    close(): void {
      isClosed = true;
      for (const timer of [settling, recheck]) clearTimeout(timer);
      stopWatching();
    },
  };
}
