import { z } from "zod";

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
  /** With `audience`, the folders inside those that agents keep for that person or group. */
  list(audience?: string): Promise<StoredFolder[]>;
  /** Gives the folder that was removed, if there was one. Throws while a process has it. */
  remove(id: string): Promise<StoredFolder[]>;
}

/** A node is to list its folders, or to remove one. */
export type FolderCall = { audience?: string } | { remove: string };

/** In a cluster, the database's copies of the private folders. A folder has the id that `FolderStore` gives it. */
export interface FolderCopies {
  /** The folders of which anything is stored. */
  list(): Promise<string[]>;
  /** The folders that have more on a node than their copies hold. */
  tooLarge(): Promise<{ id: string; node: string }[]>;
  /** Brings all that is stored of a folder to this node, or throws. */
  fetch(id: string): Promise<void>;
  /** Brings all that an agent has on this node into step with its copies. */
  syncAgent(definitionId: string): Promise<void>;
  /** The same for the memory in one home. */
  syncMemory(home: string): Promise<void>;
  /** Empties the copies of a folder and of those in it. */
  clear(id: string): Promise<void>;
  /** Has the nodes that are down or frozen erase a person's or a group's folders once they are back. */
  markDeleted(audience: string): Promise<void>;
}
