import { hasSecrets, hasSharedSecrets } from "../agents/names.ts";
import { isElevated } from "../agents/reach.ts";
import { vaultOfChannel } from "../agents/routing.ts";
import type { Agent } from "../core/agent.ts";
import { type Note, type NoteChange, TAGS } from "../core/ports/vault.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import type { Db, Row } from "../db/database.ts";
import { notesVaultOf } from "./message-store.ts";
import { findThread, updateThread } from "./rows.ts";

/** The text of a thread's note, which the agent gets as standing instructions. */
interface Instructions {
  text: string;
  byOwner: boolean;
}

/** Follows a change to the note that Tandem made for a thread, in the vault of the thread's channel. */
export async function takeInstructions(db: Db, vault: string, { id, note, foreign }: NoteChange): Promise<void> {
  const instructions: Instructions = { text: note?.content.trim() ?? "", byOwner: !foreign.content };
  const instructions_json = instructions.text ? JSON.stringify(instructions) : null;
  const thread = await findThread(db, id);
  if (!thread || thread.instructions_json === instructions_json) return;
  if ((await notesVaultOf(db, thread)) !== vault) return;
  await updateThread(db, id).set({ instructions_json }).execute();
}

/** In a remote vault, another program may have made the thread's note, before there was a thread. It is known by its path. */
async function instructionsOf(db: Db, thread: Row<"threads">): Promise<Instructions | undefined> {
  if (thread.instructions_json !== null) return JSON.parse(thread.instructions_json);
  const vault = await vaultOfChannel(db, thread.channel);
  if (vault === undefined || vault === EMBEDDED) return undefined;
  const inherited = await db
    .selectFrom("remote_notes")
    .select("note_json")
    .where((row) => row.and({ vault, path: thread.note_path, tag: TAGS.thread }))
    .executeTakeFirst();
  const note: Note | null = JSON.parse(inherited?.note_json ?? "null");
  return note ? { text: note.content.trim(), byOwner: false } : undefined;
}

/**
 * The agent, with its thread's instructions added to its prompt. Those that the owner did not write are left out
 * for an agent that has more than default reach.
 */
export async function withInstructions(db: Db, agent: Agent, thread: Row<"threads">): Promise<Agent> {
  const { text, byOwner } = (await instructionsOf(db, thread)) ?? {};
  if (!text) return agent;
  if (!byOwner && (isElevated(agent) || agent.backend === "attached" || (await getsSecrets(db, agent)))) return agent;
  const systemPromptMode = agent.systemPrompt ? agent.systemPromptMode : "append";
  return { ...agent, systemPromptMode, systemPrompt: [agent.systemPrompt, text].filter(Boolean).join("\n\n---\n\n") };
}

async function getsSecrets(db: Db, agent: Agent): Promise<boolean> {
  return (agent.sharedSecrets && (await hasSharedSecrets(db))) || hasSecrets(db, agent.name);
}
