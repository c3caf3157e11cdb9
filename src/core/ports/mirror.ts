import type { AgentSpec } from "../agent.ts";
import type { FileContent, Message, Thread } from "../message.ts";

export interface MirroredMessage extends Message {
  agent: string;
  /** Further metadata, such as a callback's. */
  extra: Record<string, string>;
  /** Whether the message began as a note, which is then completed instead of written. */
  fromNote: boolean;
  /** Whether its sender has changed its text. Otherwise a note's text is never written twice. */
  isReworded?: boolean;
  /** Where its channel keeps its notes, if not in the usual place. */
  folder?: string;
  contents: FileContent[];
  /** How far attached clients have come with it, if it was put to them. This changes after the note is written. */
  claim?: { status: "pending" | "in-flight" | "handled"; claimedAt: string };
}

export interface MirroredThread extends Thread {
  definitionId?: string;
  mode: AgentSpec["mode"];
  backend: AgentSpec["backend"];
  sessionId?: string;
}

/** Keeps the notes that show conversations in one vault. Every call is safe to repeat. */
export interface Mirror {
  putMessage(message: MirroredMessage): Promise<void>;
  putThread(thread: MirroredThread): Promise<void>;
  removeNotes(ids: string[]): Promise<void>;
}

/** Marks a note that mirrors a message, with the note's own id, so that it is never taken for a new one. */
export const MIRRORS = "tandem_id";
