import { z } from "zod";

/** Claude Code's memory, in the home that an agent has for an audience. */
export const MEMORY_FOLDER = ".claude-memory";

/** The one memory file that Claude Code loads by itself. It has a line for each of the others. */
export const MEMORY_INDEX = "MEMORY.md";

export const MemoryFile = z.object({
  name: z.string().describe("Its path in the memory folder."),
  bytes: z.number(),
  updatedAt: z.string(),
  problem: z.string().optional().describe("Why it can only be erased."),
});
export type MemoryFile = z.infer<typeof MemoryFile>;

export const MemoryText = z.object({
  text: z.string(),
  version: z.string().describe("Changes with the text. An edit must name it."),
});
export type MemoryText = z.infer<typeof MemoryText>;

export const MemoryListing = z.object({
  files: z.array(MemoryFile),
  warnings: z.array(z.string()).describe("Why there may be more than these."),
});
export type MemoryListing = z.infer<typeof MemoryListing>;

/** What can be done with a memory on one machine, each with its input and its answer. */
export interface MemoryActions {
  list(input: object): Promise<MemoryListing>;
  read(input: { name: string }): Promise<MemoryText>;
  edit(input: { name: string } & MemoryText): Promise<MemoryText>;
  erase(input: { name: string; version?: string }): Promise<null>;
  eraseAll(input: object): Promise<null>;
}

/** Whose memory. That of a shared agent is the same for every audience. */
export interface MemoryOwner {
  definitionId: string;
  shared: boolean;
  audience: string;
}

/** Tells a node that a memory has been changed, or is to be erased. */
export interface MemoryCall {
  owner: MemoryOwner;
  erasesAll?: boolean;
}
