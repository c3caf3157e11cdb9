import { z } from "zod";
import type { Audiences } from "../audience.ts";
import type { SandboxTerminal, TerminalSize } from "./sandbox.ts";
import type { Checkpoint, TurnRequest } from "./turn.ts";

export const TerminalMode = z.enum(["watch", "shell", "take-over"]);
export type TerminalMode = z.infer<typeof TerminalMode>;

export const TerminalInfo = z.object({
  id: z.string(),
  agent: z.string(),
  mode: TerminalMode,
  threadId: z.string().optional(),
  audience: z.string().describe("Whose folders or turns it shows. Only those who see that audience can reach it."),
  /** A take-over is `waiting` until its thread's running turn has ended. */
  state: z.enum(["waiting", "starting", "open", "ended"]),
  /** Why it has ended. */
  reason: z.string().optional(),
  viewers: z.number(),
  startedAt: z.string(),
});
export type TerminalInfo = z.infer<typeof TerminalInfo>;

export interface TerminalOptions extends TerminalSize {
  mode: TerminalMode;
  threadId?: string;
  /** How long it stays open without a viewer. */
  keepSeconds: number;
  /** The principal that it ends with. */
  principalId?: string;
  /** Whose threads it may show. */
  audiences: Audiences;
}

/** What a viewer is told beside the terminal's bytes. */
export type TerminalNews =
  | { type: "state"; terminal: TerminalInfo }
  /** The scrollback ends here. It may hold questions to the terminal, which must not be answered again. */
  | { type: "live" }
  | { type: "error"; error: string };

export const MAX_CELLS = 1000;
const cells = z.int().min(1).max(MAX_CELLS);

/** What a viewer can send besides keys. */
export const TerminalControl = z.discriminatedUnion("type", [
  z.object({ type: z.literal("resize"), cols: cells, rows: cells }),
  // A browser takes all that its socket is sent, so it has to say when it cannot draw as fast.
  z.object({ type: z.literal("flow"), paused: z.boolean() }),
]);
export type TerminalControl = z.infer<typeof TerminalControl>;

/** What one node asks of another's terminals. */
export type TerminalCall =
  | { to: "list" }
  | { to: "describe" | "end"; id: string }
  | { to: "open"; agent: string; options: TerminalOptions }
  | { to: "join"; id: string; viewerId: string };

/** How terminals are reached across a cluster. Bytes are in base64. */
export interface RelayTopics {
  /** Keyed by viewer: to the viewer. */
  screen: { bytes: string } | { news: TerminalNews } | { dropped: true };
  /** Keyed by viewer: from the viewer. */
  keyboard: { keys: string } | { size: TerminalSize } | { shown: number } | { left: true };
}

export interface ProgramRequest extends Pick<TurnRequest, "agent" | "audience" | "env" | "credentialKind" | "gateway"> {
  size: TerminalSize;
  /** The thread in whose checkout it runs, if the agent has one for each. */
  checkoutOf?: string;
  /** The thread to go on with in interactive Claude Code. Without one, the program is a shell. */
  thread?: Pick<TurnRequest, "threadId" | "session">;
}

export interface TerminalProgram extends SandboxTerminal, AsyncDisposable {
  /** What the session has gained since the last call, if anything. It can be read until disposal. */
  checkpoint(): Promise<TerminalCheckpoint | undefined>;
}

/** Starts a program on a pty, in the sandbox that the agent's turns get. */
export type StartProgram = (request: ProgramRequest) => Promise<TerminalProgram>;

/** Something that was said during a take-over, by the id of its entry in the transcript. */
export interface TerminalMessage {
  id: string;
  isClaudes: boolean;
  text: string;
}

/** With what has been said since the one before. */
export type TerminalCheckpoint = Checkpoint & { said: TerminalMessage[] };
