import type { SandboxTerminal, TerminalSize } from "./sandbox.ts";
import type { Checkpoint, TurnRequest } from "./turn.ts";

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
