import { z } from "zod";
import type { SandboxTerminal, TerminalSize } from "./sandbox.ts";
import type { Checkpoint, TurnRequest } from "./turn.ts";

export const TerminalMode = z.enum(["watch", "shell", "take-over"]);
export type TerminalMode = z.infer<typeof TerminalMode>;

export const TerminalInfo = z.object({
  id: z.string(),
  agent: z.string(),
  mode: TerminalMode,
  threadId: z.string().optional(),
  /** A take-over is `waiting` until its thread's running turn has ended. */
  state: z.enum(["waiting", "starting", "open", "ended"]),
  /** Why it has ended. */
  reason: z.string().optional(),
  viewers: z.number(),
  startedAt: z.string(),
});
export type TerminalInfo = z.infer<typeof TerminalInfo>;

/** What a viewer is told beside the terminal's bytes. */
export type TerminalNews =
  | { type: "state"; terminal: TerminalInfo }
  /** The scrollback ends here. It may hold questions to the terminal, which must not be answered again. */
  | { type: "live" }
  | { type: "error"; error: string };

export interface ProgramRequest extends Pick<TurnRequest, "agent" | "env" | "credentialKind" | "gateway"> {
  size: TerminalSize;
  /** The thread to go on with in interactive Claude Code. Without one, the program is a shell. */
  thread?: Pick<TurnRequest, "threadId" | "session">;
}

export interface TerminalProgram extends SandboxTerminal, AsyncDisposable {
  /** What the session has gained since the last call, if anything. It can be read until disposal. */
  checkpoint(): Promise<Checkpoint | undefined>;
}

/** Starts a program on a pty, in the sandbox that the agent's turns get. */
export type StartProgram = (request: ProgramRequest) => Promise<TerminalProgram>;

export const MAX_CELLS = 1000;
const cells = z.int().min(1).max(MAX_CELLS);

/** What a viewer can send besides keys. */
export const TerminalControl = z.discriminatedUnion("type", [
  z.object({ type: z.literal("resize"), cols: cells, rows: cells }),
  // A browser takes all that its socket is sent, so it has to say when it cannot draw as fast.
  z.object({ type: z.literal("flow"), paused: z.boolean() }),
]);
export type TerminalControl = z.infer<typeof TerminalControl>;
