import { setTimeout as sleep } from "node:timers/promises";
import { TandemError } from "../core/errors.ts";
import type { TerminalNews } from "../core/ports/terminal.ts";
import { createScrollback } from "./scrollback.ts";

const SCROLLBACK_BYTES = 256 * 1024;
const MAX_VIEWERS = 8;
/** Bounds what a program that prints for ever costs the daemon, also when nobody is there to hold it back. */
const BYTES_PER_MS = 1024;
const PACE_MS = 20;

export interface Viewer {
  show(bytes: Uint8Array): void;
  tell(news: TerminalNews): void;
  /** Whether it has enough unread for now. */
  isBehind(): boolean;
}

/** Shows one stream of output to any number of viewers, and its end to those who come later. */
export function createScreen() {
  const scrollback = createScrollback(SCROLLBACK_BYTES);
  const viewers = new Set<Viewer>();
  let unpaced = 0;

  return {
    viewers: viewers as ReadonlySet<Viewer>,

    add(viewer: Viewer): void {
      if (viewers.size >= MAX_VIEWERS) {
        throw new TandemError("limit_reached", `This terminal is open in ${MAX_VIEWERS} places. Leave it in one.`);
      }
      viewers.add(viewer);
      viewer.show(scrollback.read());
      viewer.tell({ type: "live" });
    },

    remove: (viewer: Viewer) => viewers.delete(viewer),

    /** Resolves when there is room for more, or `signal` has aborted. */
    async print(bytes: Uint8Array, signal: AbortSignal): Promise<void> {
      scrollback.add(bytes);
      for (const viewer of viewers) viewer.show(bytes);
      unpaced += bytes.length;
      while (!signal.aborted && (unpaced > BYTES_PER_MS * PACE_MS || [...viewers].some((one) => one.isBehind()))) {
        await sleep(PACE_MS);
        unpaced = Math.max(0, unpaced - BYTES_PER_MS * PACE_MS);
      }
    },
  };
}
