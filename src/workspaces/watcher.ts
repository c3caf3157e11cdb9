import { type FSWatcher, watch } from "node:fs";
import { dirname, join } from "node:path";
import { SETTINGS_FILES } from "../core/project-tools.ts";
import type { Baseline } from "./baseline.ts";

const MIN_PAUSE_MS = 1000;
/** Looking takes at most this share of the time, however large the folders are. */
const PAUSE_PER_LOOK = 20;
/** An editor, or git, replaces a file in two steps. */
const SETTLE_MS = 30;

/**
 * Calls `look` every second or so, never twice at once. A change to one of the names that matter most, such as the
 * `.git` and `.claude` at the top of a grant, calls it at once.
 */
export function watchFolders({ binds, kept, absent }: Baseline, look: () => Promise<void>): Disposable {
  const tops = binds.flatMap(({ source }) =>
    [".git", ".claude", "HEAD", ...SETTINGS_FILES].map((name) => join(source, name)),
  );
  const urgent = new Set([...tops, ...kept, ...absent]);
  const watchers = new Map<string, FSWatcher>();
  let timer: NodeJS.Timeout | undefined;
  let state: "waiting" | "due" | "looking" | "looking-again" | "stopped" = "waiting";

  function onChange(): void {
    if (state === "looking") state = "looking-again";
    else if (state === "waiting") schedule("due", SETTLE_MS);
  }

  function schedule(next: "waiting" | "due", ms: number): void {
    clearTimeout(timer);
    state = next;
    timer = setTimeout(run, ms).unref();
  }

  /** A folder that is missing, or one too many for the kernel, is left to the regular look. */
  function addWatchers(): void {
    for (const folder of new Set(urgent.values().map((path) => dirname(path)))) {
      try {
        if (watchers.has(folder)) continue;
        const watcher = watch(
          folder,
          { persistent: false },
          (_, name) => urgent.has(join(folder, name ?? "")) && onChange(),
        );
        watchers.set(
          folder,
          watcher.on("error", () => watchers.delete(folder)),
        );
      } catch {}
    }
  }

  async function run(): Promise<void> {
    state = "looking";
    const began = performance.now();
    addWatchers();
    await look();
    afterLook(performance.now() - began);
  }

  function afterLook(tookMs: number): void {
    if (state === "looking-again") schedule("due", Math.max(SETTLE_MS, tookMs));
    else if (state === "looking") schedule("waiting", Math.max(MIN_PAUSE_MS, tookMs * PAUSE_PER_LOOK));
  }

  addWatchers();
  schedule("waiting", MIN_PAUSE_MS);
  return {
    [Symbol.dispose]() {
      state = "stopped";
      clearTimeout(timer);
      for (const watcher of watchers.values()) watcher.close();
    },
  };
}
