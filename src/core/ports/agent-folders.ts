import type { NodeAnswer } from "../node-call.ts";

/** All that one machine keeps for one agent: its home, its workspace and whatever lies beside them. */
export interface StoredFolder {
  id: string;
  path: string;
  bytes: number;
  /** Whether it holds git folders of the agent's, where there may be commits that exist nowhere else. */
  hasGit: boolean;
}

/** The agents' private folders on this machine. */
export interface FolderStore {
  idOf(definitionId: string): string;
  list(): Promise<StoredFolder[]>;
  /** Gives the folder that was removed, if there was one. Throws while a process has it. */
  remove(id: string): Promise<StoredFolder[]>;
}

export interface FolderTopics {
  /** Keyed by node: it is to list its folders, or to remove one. */
  "folders-call": { callId: string; remove?: string };
  /** Keyed by call. */
  "folders-answer": NodeAnswer<StoredFolder[]>;
}
