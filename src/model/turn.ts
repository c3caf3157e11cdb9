import type { Agent } from "./agent.ts";
import type { ClaudeEvent } from "./events.ts";
import type { Credential, GatewayServices } from "./gateway.ts";
import type { FileContent } from "./message.ts";

/** The committed part of a Claude session. */
export interface Session {
  id: string;
  /** The length of its transcript; 0 for a session that is only now beginning. */
  bytes: number;
  transcript(): AsyncIterable<Uint8Array>;
}

/** How a session's transcript has grown: `bytes` replace all from `offset` on. */
export interface Checkpoint {
  sessionId: string;
  offset: number;
  bytes: Uint8Array;
}

export type TurnInput =
  { kind: "message"; preface: string; recap?: string; text: string; files: FileContent[] } | { kind: "compact" };

export interface ToolRequest {
  tool: string;
  input: Record<string, unknown>;
}

export type Verdict = { allow: true; input: Record<string, unknown> } | { allow: false; reason: string };

/** Whether a process has background tasks, has finished them, or has ended before they did. */
export type BackgroundState = "running" | "done" | "lost";

/** What a thread's process is started with. */
export interface ProcessRequest {
  threadId: string;
  agent: Agent;
  /** The agent's secret variables. */
  env: Record<string, string>;
  credentialKind: Credential["kind"];
  session: Session;
  gateway: GatewayServices;
}

export interface TurnRequest extends ProcessRequest {
  messageId: string;
  input: TurnInput;
  /** Time spent in `decide` does not count. */
  deadlineMs: number;
  // These and the gateway also serve the work that goes on in the background after the turn, until the next one.
  onEvent(event: ClaudeEvent): void;
  /** `signal` aborts when the question no longer matters. */
  decide(request: ToolRequest, signal: AbortSignal): Promise<Verdict>;
  /** Told what Claude says on its own account, when a background task has finished. */
  onAfterword(text: string): void;
  onBackground(state: BackgroundState): void;
}

export type TurnFailure =
  | { kind: "credential" | "overloaded" | "unreachable" | "too-long" | "rejected" | "bad-model"; detail: string }
  | { kind: "usage-limit"; resetsAt?: Date }
  | { kind: "sandbox" | "crashed"; detail: string }
  | { kind: "session-missing" | "deadline" | "interrupted" };

/** A final text, and the messages that it answers: the turn's own, and any that steered it. */
export interface Answer {
  text: string;
  messageIds: string[];
}

export interface TurnOutcome {
  /** Several, when a steering message came too late to join and was answered by itself. */
  answers: Answer[];
  /** Why the turn's own message has no answer. */
  failure?: TurnFailure;
  /** Whether Claude began any tool call, which a retry must then not repeat. */
  usedTools: boolean;
  /** Absent when the transcript could not be read. */
  checkpoint?: Checkpoint;
}

/** An attempt that has ended, for the log and the metrics. */
export interface TurnSummary {
  agent: string;
  outcome: TurnFailure["kind"] | "answered";
  ms: number;
}

export interface RunningTurn {
  /** Never rejects. */
  outcome: Promise<TurnOutcome>;
  /** Offers a further message to the turn. The outcome says whether it was answered. */
  steer(messageId: string, text: string): void;
  interrupt(): void;
}

/** Runs turns of Claude, keeping a process warm for each recent thread. */
export interface TurnRunner {
  run(request: TurnRequest): RunningTurn;
  /** Starts a thread's process ahead of its turn, if it has none and there is room. Never rejects. */
  warm(request: ProcessRequest): Promise<void>;
  /** What a thread's warm process has added to this session since its last turn. */
  checkpoint(threadId: string, session: Omit<Session, "transcript">): Promise<Checkpoint | undefined>;
  /** Reads a file from inside a thread's sandbox, with the agent's own rights. */
  readFile(threadId: string, path: string, maxBytes: number): Promise<Buffer>;
  /** The processes that there are now, each with the agent that it was started as. */
  processes(): { threadId: string; agent: Agent; hasBackground: boolean }[];
  /** Ends an agent's or a thread's processes: the idle ones now, the others when their turns end. */
  retire(whose: { definitionId: string } | { threadId: string }): Promise<void>;
  /** Ends a thread's process and removes the attachments that it was given. */
  forget(threadId: string): Promise<void>;
  close(): Promise<void>;
}
