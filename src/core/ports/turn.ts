import type { Agent } from "../agent.ts";
import type { PassedCap } from "../caps.ts";
import type { ClaudeEvent } from "../events.ts";
import type { FileContent, Part } from "../message.ts";
import type { Credential, GatewayServices } from "./gateway.ts";
import type { WebServers } from "./preview.ts";

/** The committed part of a Claude session. */
export interface Session {
  id: string;
  /** The length of its transcript; 0 for a session that is only now beginning. */
  bytes: number;
  transcript(): AsyncIterable<Uint8Array>;
  /** The files that its transcript may name, the latest first. */
  attachments?(): Promise<SentFile[]>;
}

export interface SentFile {
  name: string;
  digest: string;
  size: number;
  /** Whether it came with a message of this thread whose turn is over. */
  wasGiven: boolean;
  chunks(): AsyncIterable<Uint8Array>;
}

/** How a session's transcript has grown: `bytes` replace all from `offset` on. */
export interface Checkpoint {
  sessionId: string;
  offset: number;
  bytes: Uint8Array;
}

export type TurnInput =
  | {
      kind: "message";
      preface: string;
      /** Earlier messages that the session does not have. */
      recap?: string;
      text: string;
      files: FileContent[];
      /** Whether it joins the work that Claude is at, instead of waiting for that to be answered. */
      steers?: boolean;
      /** Whether a person typed it in a chat. Only then can it call a slash command. */
      isTyped?: boolean;
    }
  | { kind: "compact" };

export interface ToolRequest {
  tool: string;
  input: Record<string, unknown>;
  /** The folder that the agent starts in, as it sees that. */
  cwd?: string;
  /** `askBefore` or one of the workspace's `ask` rules covers it, so a person decides whatever the agent may do unasked. */
  isAskedByRule?: boolean;
  /** Claude Code has a doubt of its own about it, such as a link that leads out of the workspace. */
  isFlagged?: boolean;
}

/** Reads a file from inside the agent's sandbox, with the agent's own rights. */
export type ReadFile = (path: string, maxBytes: number) => Promise<Buffer>;

export type Verdict = { allow: true; input: Record<string, unknown> } | { allow: false; reason: string };

/** Whether a process has background tasks, has finished them, or has ended before they did. */
export type BackgroundState = "running" | "done" | "lost";

/** What a thread's process is started with. */
export interface ProcessRequest {
  threadId: string;
  /** Whose private folders it works in, unless the agent is shared. */
  audience: string;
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
  /** Whether Claude is only to plan, so that `decide` must see every call. */
  isPlanning?: boolean;
  /** Time spent in `decide` does not count. It starts again whenever Claude begins to wait for subagents. */
  deadlineMs: number;
  /**
   * Stores what Claude has said before it waits for subagents. The turn is interrupted if this rejects.
   * Reading the transcript takes a moment, so Claude may be at work again by then: `hasGoneOn`.
   */
  onWaiting(progress: TurnProgress, now: { hasGoneOn: boolean }): Promise<void>;
  // These and the gateway also serve the work that goes on in the background after the turn, until the next one.
  /** `messageId` is given if the event is part of the answer to one of the turn's messages. */
  onEvent(event: ClaudeEvent, messageId?: string): void;
  /** Told what Tandem has done with something in the agent's folders, in words for the person. A chat gets each `key` once. */
  onNotice?(text: string, key?: string): void;
  /** `signal` aborts when the question no longer matters. */
  decide(request: ToolRequest, signal: AbortSignal): Promise<Verdict>;
  /** Told what Claude says when a background command has ended, with the message that started the command. */
  onBackgroundReply(answer: Answer): void;
  onBackground(state: BackgroundState): void;
  /** Told the port of a web server that the agent has left running. */
  onWebServer?(port: number): void;
}

/** A `detail` is in the words of the model's server, the sandbox or the CLI. */
export type TurnFailure =
  // The account
  | { kind: "credential" | "no-credit" | "spend-limit" | "disabled" | "not-allowed"; detail: string }
  /** `isShared`: the limit is on all models together. */
  | { kind: "usage-limit"; resetsAt?: Date; isShared: boolean }
  // The service
  | { kind: "overloaded" | "server-error"; detail: string }
  | { kind: "unreachable" }
  // The request or its answer. An `endless` one kept reaching the limit on output.
  | { kind: "rejected" | "filtered" | "bad-model"; detail: string }
  | { kind: "too-long" | "refusal" | "endless" }
  // This machine
  | { kind: "sandbox" | "cannot-start" | "crashed"; detail: string }
  | ({ kind: "cap" } & PassedCap)
  /** `isParked`: it waited for a person, and its process was needed for another turn. */
  | { kind: "interrupted"; isParked?: boolean }
  | { kind: "session-missing" | "deadline" };

/** Whether the message, or what was read for it, may be the cause. A session that kept it could fail for good. */
export function blamesContent({ kind }: TurnFailure): boolean {
  return ["refusal", "filtered", "too-long", "rejected"].includes(kind);
}

/** After these the session cannot go on as it is, whatever is running in it. */
export const endsProcess = (failure: TurnFailure) =>
  ["interrupted", "cap"].includes(failure.kind) || blamesContent(failure);

/** With `isLast`, Claude stopped after this part, and any further ones follow the end of a background task. */
export type SaidPart = Part & { isLast?: boolean };

/** The parts of one message's answer that have not been stored yet. */
export interface Answer {
  messageId: string;
  parts: SaidPart[];
  isComplete: boolean;
  /** For a message that steered another, the one whose answer it shares. */
  joined?: string;
  /** Set if Claude learnt its subagent's outcome while it answered another message, and reported it there. */
  reportedIn?: string;
}

export interface TurnProgress {
  /** For the turn's own message, and for those that were added to it. */
  answers: Answer[];
  /** Absent when the transcript could not be read. */
  checkpoint?: Checkpoint;
  /** The size of the session, if the turn has shown it. */
  contextTokens?: number;
}

export interface TurnOutcome extends TurnProgress {
  /** Why some answer is not complete. */
  failure?: TurnFailure;
  /** The message that Claude was answering at that moment. */
  endedOn?: string;
  /** Whether Claude began any tool call, which a retry must then not repeat. */
  usedTools: boolean;
}

/** An attempt that has ended, for the log and the metrics. */
export interface TurnSummary {
  agent: string;
  outcome: TurnFailure["kind"] | "answered";
  ms: number;
}

interface RunningTurn {
  /** Never rejects. */
  outcome: Promise<TurnOutcome>;
  /** Offers a further message to the turn. The outcome says whether it was answered. */
  add(messageId: string, input: TurnInput): void;
  /** Takes back a message that was added. If Claude has read it already, the outcome still has its answer. */
  withdraw(messageId: string): void;
  interrupt(): void;
  /** Until the result is disposed of, the turn waits for a person, and may be parked. */
  awaitPerson(): Disposable;
}

/** Runs turns of Claude, keeping a process warm for each recent thread. */
export interface TurnRunner {
  run(request: TurnRequest): RunningTurn;
  /**
   * Starts a thread's process ahead of its turn, if it has none and there is room. Never rejects.
   * A spare is for a thread that nobody has asked for yet, and is the first to go.
   */
  warm(request: ProcessRequest, how?: { isSpare?: boolean }): Promise<void>;
  /** What a thread's warm process has added to this session since its last turn. */
  checkpoint(threadId: string, session: Omit<Session, "transcript">): Promise<Checkpoint | undefined>;
  /** Reads a file from inside a thread's sandbox, with the agent's own rights. */
  readFile(threadId: string, path: string, maxBytes: number): Promise<Buffer>;
  /** Those in the thread's sandbox, if it has one on this machine. */
  webServersOf(threadId: string): WebServers | undefined;
  /** The processes that there are now, each with the agent that it was started as. */
  processes(): { threadId: string; agent: Agent; audience: string; hasBackground: boolean }[];
  /** Ends an agent's or a thread's processes, or the spares: the idle ones now, the others when their turns end. */
  retire(whose: { definitionId: string } | { threadId: string } | { isSpare: true }): Promise<void>;
  /** Ends a thread's process and removes its attachments and saved tool output. */
  forget(threadId: string): Promise<void>;
  /** Has the thread's next turn on this machine start a new process. The present one works on until then. */
  markStale(threadId: string): void;
  close(): Promise<void>;
}
