import { randomUUID } from "node:crypto";
import type { Agent } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import type { SandboxTerminal, TerminalSize } from "../core/ports/sandbox.ts";
import type { TerminalInfo, TerminalOptions } from "../core/ports/terminal.ts";
import { createScreen, type Viewer } from "./screen.ts";

/** In messages, each of which the socket bounds. */
const MAX_TYPE_AHEAD = 32;

/** A viewer whose connection can be ended: for good, with the reason, or so that it comes back. */
export interface ConnectedViewer extends Viewer {
  cutOff(error: string): void;
  drop(): void;
}

export interface Viewing {
  type(keys: Uint8Array): void;
  resize(size: TerminalSize): void;
  leave(): void;
}

/** A terminal on this node or another. */
export interface Joinable {
  info(): TerminalInfo;
  join(viewer: ConnectedViewer): Viewing;
}

type Keyboard = Pick<SandboxTerminal, "write" | "resize">;

export type Terminal = ReturnType<typeof createTerminal>;

/** One open terminal: what lies between its viewers and whatever runs in it. */
export function createTerminal(agent: Agent, audience: string, options: TerminalOptions) {
  const { mode, threadId, audiences, keepSeconds, cols, rows } = options;
  const facts = { id: randomUUID(), agent: agent.name, mode, threadId, audience, startedAt: new Date().toISOString() };
  const screen = createScreen();
  const ending = new AbortController();
  const typeAhead: Uint8Array[] = [];
  let status: Pick<TerminalInfo, "state" | "reason"> = { state: "starting" };
  let size = { cols, rows };
  let keyboard: Keyboard | undefined;

  const info = (): TerminalInfo => ({ ...facts, ...status, viewers: screen.viewers.size });
  const end = (reason: string) => ending.abort(reason);
  const endUnlessViewed = () => setTimeout(end, keepSeconds * 1000, "Nobody had the terminal open any more.");
  let abandonment = endUnlessViewed();

  function report(next = status): void {
    status = next;
    for (const viewer of screen.viewers) viewer.tell({ type: "state", terminal: info() });
  }

  function type(keys: Uint8Array): void {
    if (mode === "watch") throw new TandemError("forbidden", "This terminal only watches. Open a shell to type.");
    // Keys that a shell gets early wait for its prompt. A take-over can wait long, and its keys would come as a surprise.
    if (status.state === "waiting") throw new TandemError("conflict", "The thread is not free yet. Type when it is.");
    if (keyboard?.write(keys) ?? typeAhead.push(keys) <= MAX_TYPE_AHEAD) return;
    if (!keyboard) typeAhead.pop();
    throw new TandemError("limit_reached", "The program is not reading, so those keys were dropped. Wait, or end it.");
  }

  return {
    id: facts.id,
    agent,
    mode,
    threadId,
    audience,
    audiences,
    info,
    end,
    /** Aborts, with a sentence as its reason, when the terminal is to end. */
    signal: ending.signal,
    size: () => size,
    print: (bytes: Uint8Array) => screen.print(bytes, ending.signal),
    setState: (state: "waiting" | "starting") => report({ state }),

    open(connected?: Keyboard): void {
      keyboard = connected;
      keyboard?.resize(size);
      for (const keys of typeAhead.splice(0)) keyboard?.write(keys);
      report({ state: "open" });
    },

    /** Says that all is over. A failure on the way out matters more than why it was to end. */
    finish(failure?: string): void {
      ending.abort(failure);
      clearTimeout(abandonment);
      report({ state: "ended", reason: failure ?? ending.signal.reason });
    },

    join(viewer: Viewer): Viewing {
      screen.add(viewer);
      clearTimeout(abandonment);
      report();
      return {
        type,
        resize(next: TerminalSize): void {
          size = next;
          keyboard?.resize(size);
        },
        leave(): void {
          if (!screen.remove(viewer) || status.state === "ended") return;
          if (screen.viewers.size === 0) abandonment = endUnlessViewed();
          report();
        },
      };
    },
  };
}
