import { z } from "zod";
import { type Agent, Mount } from "../agent.ts";
import { EXTENSION_KINDS, ExtensionFolders } from "../extensions.ts";

/** Something of the owner's own set-up that an agent lacks, with what its definition would gain. */
export const Offer = z.object({
  id: z.string(),
  kind: z.enum([...EXTENSION_KINDS, "toolchain", "gitAuthor"]),
  title: z.string(),
  detail: z.string(),
  adds: ExtensionFolders.extend({ mounts: z.array(Mount), path: z.array(z.string()), gitAuthor: z.string() }).partial(),
});
export type Offer = z.infer<typeof Offer>;

/** A session of the owner's own Claude Code, on this machine. */
export const ImportableSession = z.object({
  id: z.string(),
  title: z.string(),
  folder: z.string().optional().describe("Where it was begun."),
  updatedAt: z.string(),
  bytes: z.number(),
});
export type ImportableSession = z.infer<typeof ImportableSession>;

/** Asks the node that has an agent's folders to look at them. */
export interface SetupCall {
  agent: Agent;
  about: "offers" | "projectTools";
}
