import { z } from "zod";
import type { NodeAnswer } from "./cluster.ts";

/** All that one machine keeps for one agent: its home, its workspace and whatever lies beside them. */
const StoredFolder = z.object({
  id: z.string(),
  path: z.string(),
  bytes: z.number(),
  hasGit: z.boolean().describe("Whether it holds git folders, where there may be commits that exist nowhere else."),
});
export type StoredFolder = z.infer<typeof StoredFolder>;

export const ListedFolder = StoredFolder.extend({
  name: z.string().describe("Its agent's name or, if no definition is known for it, its id."),
  inService: z.boolean(),
  node: z.string().optional(),
});
export type ListedFolder = z.infer<typeof ListedFolder>;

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
