import { z } from "zod";
import { SLUG } from "../agent.ts";
import type { NoteChange, Vault } from "./vault.ts";

/** The name of the vault in Tandem's own database. */
export const EMBEDDED = "default";

/** Where a note is. */
export interface NoteAddress {
  vault: string;
  id: string;
}

/**
 * What Tandem files a definition, a job or a message under. Whoever writes a note can choose its id, so two vaults'
 * notes must never share a key: one could take over what the owner granted to the other.
 */
export function noteKey(vault: string, id: string): string {
  return vault === EMBEDDED && !id.includes(":") ? id : `${vault}:${id}`;
}

export function parseNoteKey(key: string): NoteAddress {
  const colon = key.indexOf(":");
  return colon < 0 ? { vault: EMBEDDED, id: key } : { vault: key.slice(0, colon), id: key.slice(colon + 1) };
}

/** Takes in a change to a note of the named vault. Safe to repeat. */
export type ChangeReader = (change: NoteChange, vault: string) => Promise<void>;

/** The embedded vault, the folders and the remote ones. */
export interface Vaults {
  /** If there is no such vault, each use of the result throws `unknown_vault`. */
  get(name: string): Vault;
  /** Annotates the note with this key, without waiting for a vault that may be down. */
  remark(key: string, metadata: Record<string, unknown>): Promise<void>;
  /** Resolves once every note that Tandem has written to this vault has been taken in. */
  caughtUp(name: string): Promise<void>;
}

const name = z.string().trim().regex(SLUG, "must be 1 to 64 letters, digits, - or _");
const secret = z
  .string()
  .trim()
  .regex(/^[\x21-\x7e]{1,8192}$/, "must be one word of plain ASCII");

/** A vault's server. What people copy from elsewhere often goes on to `/vault/NAME/mcp`. */
export const VaultUrl = z
  .string()
  .trim()
  .pipe(z.url({ protocol: /^https?$/, error: "must be an http or https URL, such as http://127.0.0.1:1940" }))
  .transform((text) => new URL(text))
  .refine((url) => !(url.username || url.password || url.search), "must hold no password and no query")
  .transform((url) => url.origin + url.pathname.replace(/(\/vault\/[^/]+(\/(api|mcp))?)?\/*$/, ""));

/** A remote vault to add, or changes to one. */
export const VaultDraft = z.object({
  vault: name.describe("Its name on its server."),
  name: name.optional().describe("Its name in Tandem. Default: the same, but remote-default for default."),
  url: VaultUrl.optional().describe("Its server. Default: PARACHUTE_VAULT_URL, or else the hub."),
  token: secret.optional().describe("With write access, or admin for triggers. Default: minted at the hub."),
  webhookSecret: secret.optional().describe("In place of the one that Tandem makes up."),
  definitions: z.boolean().default(true).describe("Whether its definition notes become agents. Once on, it stays on."),
});
export type VaultDraft = z.output<typeof VaultDraft>;
export type VaultDraftInput = z.input<typeof VaultDraft>;

/** A folder of Markdown files to add as a vault, or the new place of one. */
export const FolderDraft = z.strictObject({
  vault: name,
  folder: z
    .string()
    .min(1)
    .max(4096)
    .regex(/^\P{Cc}*$/u, "must be a path")
    .describe("An absolute path on the daemon's machine."),
  definitions: VaultDraft.shape.definitions,
});
export type FolderDraft = z.output<typeof FolderDraft>;

const Triggers = z.enum(["registered", "unsupported", "refused", "no-address"]);
export type Triggers = z.infer<typeof Triggers>;

export const VaultStatus = z.object({
  vault: z.string().describe("Its name in Tandem."),
  url: z.string().describe("Empty for a folder."),
  folder: z.string().optional(),
  notes: z.number().optional().describe("How many a folder has."),
  unread: z
    .array(z.object({ file: z.string(), problem: z.string() }))
    .optional()
    .describe("Up to 100 files of a folder that are not read."),
  remoteName: z.string().optional().describe("Its name on its server. Only a remote vault has one."),
  tokenPresent: z.boolean(),
  token: z.enum(["given", "hub"]).optional(),
  definitions: z.boolean(),
  state: z.enum(["up", "down"]),
  since: z.string().optional(),
  problem: z.string().optional().describe("Why it is down."),
  warning: z.string().optional(),
  triggers: Triggers.optional().describe("Unless they are registered, new notes are found by polling alone."),
  waiting: z.number().describe("Deliveries that it has not taken yet."),
});
export type VaultStatus = z.infer<typeof VaultStatus>;
