import { z } from "zod";
import type { Agent } from "../agent.ts";
import type { ClaudeEvent } from "../events.ts";

const FileKind = z.enum(["executable", "link", "submodule"]);

export const ChangedFile = z.object({
  path: z.string().describe("From the workspace. For a file in a mount, the whole path at which the agent sees it."),
  status: z.enum(["added", "modified", "deleted", "renamed"]),
  added: z.int().describe("Lines."),
  removed: z.int(),
  oldPath: z.string().optional(),
  kind: FileKind.optional().describe("Absent for a plain file."),
  oldKind: FileKind.optional(),
  binary: z.literal(true).optional().describe("Also set for a file over 2 MB."),
  diff: z.string().optional().describe("The hunks of a unified diff. Absent in a long list: ask for it by path."),
});
export type ChangedFile = z.infer<typeof ChangedFile>;

export const Changes = z.object({
  place: z.enum(["checkout", "in-place"]).describe("In the thread's own checkout, or in the agent's folders."),
  branch: z.string().optional().describe("The checkout's."),
  target: z.string().optional().describe("The owner's branch, which an apply would go to."),
  commits: z
    .array(z.object({ id: z.string(), subject: z.string() }))
    .optional()
    .describe("The agent's latest 50, which come along."),
  unpushed: z
    .int()
    .optional()
    .describe("How many of the owner's commits, which no remote has, a push would take along."),
  revision: z.string().optional().describe("Names these changes, so that what is applied is what was reviewed."),
  files: z.array(ChangedFile),
  omitted: z.int().describe("How many more files have changed than are listed."),
  warnings: z.array(z.string()),
});
export type Changes = z.infer<typeof Changes>;

export const Applied = z.object({
  folder: z.string(),
  branch: z.string().describe("The owner's branch that has the changes now."),
  commit: z.string(),
  files: z.int(),
});
export type Applied = z.infer<typeof Applied>;

export const Pushed = z.object({
  remote: z.string(),
  branch: z.string(),
  commit: z.string(),
  pullRequestUrl: z.string().optional(),
});
export type Pushed = z.infer<typeof Pushed>;

export const Reverted = z.object({
  restored: z.array(z.string()).describe("The paths that are as they were before."),
  left: z.array(z.object({ path: z.string(), reason: z.string() })),
  copies: z
    .array(z.string())
    .optional()
    .describe("Tar files of what this has replaced or removed in the owner's folders."),
});
export type Reverted = z.infer<typeof Reverted>;

export const Undone = z.object({
  messageId: z.string().describe("The message whose turn has been undone."),
  files: Reverted,
  notes: z.object({ restored: z.int(), left: Reverted.shape.left }),
  lastingTools: z.array(z.string()).describe("The tools that it called, and whose other effects stay."),
});
export type Undone = z.infer<typeof Undone>;

/** A thread, and the agent that answers it now, if any does. */
export interface ThreadWork {
  threadId: string;
  agent?: Pick<Agent, "definitionId" | "workspace" | "checkout">;
}

export interface Commit {
  /** For the work that the agent has not committed itself. */
  message: string;
  /** If given, nothing happens unless the changes are still these. */
  revision?: string;
}

/** What can be done with a thread's changes, on the machine that has its files. All that writes refuses while a turn runs. */
export interface ChangeActions {
  list(work: ThreadWork, which: { messageId?: string; path?: string; withHostDiffs: boolean }): Promise<Changes>;
  /** Throws `conflict`, with `conflicts` or `protected` in its details, and then has changed nothing. */
  apply(work: ThreadWork, options: Commit & { force?: boolean }): Promise<Applied>;
  /** The address that `push` would push to. */
  pushUrl(work: ThreadWork, options: object): Promise<string>;
  push(work: ThreadWork, options: Commit & { authorization?: string }): Promise<Pushed>;
  /** Removes the checkout, or else takes back all that the thread has changed in place. */
  discard(work: ThreadWork, options: object): Promise<Reverted & Pick<Changes, "place">>;
  /** Takes back one turn's changes. Also gives the other messages that the turn answered. */
  undo(work: ThreadWork, turn: { messageId: string }): Promise<Reverted & { messageIds: string[] }>;
  /** What deleting the thread would lose, in words. Undefined if nothing. */
  unapplied(work: ThreadWork, options: object): Promise<string | undefined>;
}

/** Follows one attempt, and stores what it has changed when it is disposed of. That never rejects. */
export interface TurnRecorder extends AsyncDisposable {
  /** Notes how the folders are before Claude gets the message. */
  begin(folders: WritableFolder[]): Promise<void>;
  /** `messageId` is that of the message that Claude is answering, which may have joined the turn. */
  onEvent(event: ClaudeEvent, messageId?: string): void;
  /** A tool call does nothing while it waits for this verdict. */
  whileAsking<Result>(tool: string, verdict: Promise<Result>): Promise<Result>;
}

/** A folder that an agent can write, by its real path. */
export interface WritableFolder {
  source: string;
  /** What the paths in it are shown under: nothing for the workspace, and a mount's path with a slash. */
  prefix: string;
  /** Paths in it, from its top, that the agent cannot write or cannot see. */
  except: string[];
  /** For the top of a repository: the git folder that the owner's git uses there, or in a checkout the agent's. */
  git?: { gitDir: string; commonDir: string };
  /** For a checkout: the owner's objects, and git's index of the files as they were copied. */
  checkout?: { objects: string; index: string; isSha256: boolean };
}

/** Keeps what turns change in files, on this machine. */
export interface LocalChanges extends ChangeActions {
  /** Waits for an apply or a discard that is under way. */
  recordTurn(turn: { threadId: string; messageId: string }): Promise<TurnRecorder>;
  /** Removes a thread's checkouts and records, as soon as nothing uses them. */
  forget(threadId: string): Promise<void>;
  /** Records the turns that a crash cut off. */
  recover(): Promise<void>;
  /** At most once a day: removes old records, and the checkouts that have long been idle and hold no work. */
  tidy(): Promise<void>;
}

export interface ChangeCall {
  action: keyof ChangeActions;
  work: ThreadWork;
  input: object;
}
