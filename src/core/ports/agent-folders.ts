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
