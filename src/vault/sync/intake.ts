import { requireNotPlanted } from "../../agents/folder-writers.ts";
import { renameOf } from "../../agents/identity/holders.ts";
import { requireChannelIn, vaultOfChannel } from "../../agents/routing.ts";
import type { Accept } from "../../conversations/accept.ts";
import type { Chains } from "../../conversations/chains.ts";
import { type Cause, checkSize, type Incoming } from "../../conversations/enqueue.ts";
import { takeInstructions } from "../../conversations/instructions.ts";
import { findInbound, findThread, NOTE_SOURCE } from "../../conversations/rows.ts";
import { type Audiences, EVERYONE, FIRST_OWNER, isGroup } from "../../core/audience.ts";
import { TandemError } from "../../core/errors.ts";
import { AUTOMATION, OPERATOR_SENDER, TANDEM } from "../../core/message.ts";
import {
  addresseesOf,
  MIRRORS,
  type Note,
  type NoteChange,
  ROUTING_KEYS,
  TAGS,
  textField,
  type Writer,
} from "../../core/ports/vault.ts";
import { noteKey, type Vaults } from "../../core/ports/vaults.ts";
import { within } from "../../db/audience.ts";
import { type Db, transact } from "../../db/database.ts";

interface IntakeDeps {
  db: Db;
  vaults: Vaults;
  accept: Accept;
  chains: Chains;
}

/** Takes in what people and programs write into a vault: inbound messages, and the text of thread notes. */
export function createIntake({ db, vaults, accept, chains }: IntakeDeps) {
  /** An agent that may write message notes is as bound by the caps as one that delegates. */
  async function causeOf(note: Note, writer: Writer): Promise<Cause> {
    const messageId = writer.kind === "agent" ? writer.messageId : undefined;
    const parent = messageId && (await findInbound(db, messageId));
    if (!parent) return { hops: Math.min(Math.max(Math.trunc(Number(note.metadata.delegation_depth)) || 0, 0), 1000) };
    const step = await transact(db, (tx) => chains.extend(tx, parent));
    if ("refused" in step) throw new TandemError("limit_reached", step.refused);
    return step.cause;
  }

  /** A note can also go into a group's thread, as a message from the owner's web chat can. */
  async function audienceFor({ metadata }: Note, writer: Writer, own: string): Promise<string> {
    const thread = await findThread(db, textField(metadata, "thread") ?? "");
    return thread && isGroup(thread.audience) && own === FIRST_OWNER && writer.kind !== "agent" ? thread.audience : own;
  }

  async function takeMessage(
    vault: string,
    note: Note,
    { writer, foreign, audience = FIRST_OWNER }: NoteChange,
  ): Promise<void> {
    const id = noteKey(vault, note.id);
    if (await messageFor(db, vault, note.id)) return;
    await requireNotPlanted(db, vault, note, writer);
    const field = (key: string) => textField(note.metadata, key);
    const channel = await channelOf(db, vaults, vault, note);
    const attachments = await vaults.get(vault).files(note.id);
    checkSize({ text: note.content, files: attachments });
    const files = await Array.fromAsync(attachments, async ({ name, mimeType, read }) => ({
      name,
      mimeType,
      bytes: await read(),
    }));
    const [replyTo, inReplyTo] = [field("reply_to"), field("in_reply_to")];
    if (replyTo) await requireChannelIn(db, vault, replyTo, "reply_to");
    await accept({
      channel,
      audience: await audienceFor(note, writer, audience),
      person: audience,
      files,
      id,
      source: NOTE_SOURCE,
      sourceId: id,
      text: note.content,
      threadId: field("thread"),
      subject: field("subject"),
      inReplyTo: inReplyTo && ((await messageFor(db, vault, inReplyTo)) ?? inReplyTo),
      ...authorOf(note, writer),
      // The owner's later touch, such as a new tag, does not make another's words the owner's.
      byOwner: writer.kind === "owner" && !foreign.content,
      extra: { ts: note.updatedAt },
      cause: await causeOf(note, writer),
      callback: replyTo === undefined ? undefined : { channel: replyTo, correlationId: field("correlation_id") },
    });
  }

  return async function intake(change: NoteChange, vault: string): Promise<void> {
    const { note } = change;
    if (!note || note.tags.includes(TAGS.thread)) await takeInstructions(db, vault, change);
    else if (isNewInbound(note)) await takeMessage(vault, note, change);
  };
}

/** The id of the message that a note began, or that it mirrors. */
export async function messageFor(
  db: Db,
  vault: string,
  noteId: string,
  audiences: Audiences = EVERYONE,
): Promise<string | undefined> {
  const known = db
    .selectFrom("messages")
    .select("id")
    .where("id", "in", [noteKey(vault, noteId), noteId]);
  return (await known.where("vault", "=", vault).where(within(audiences)).executeTakeFirst())?.id;
}

function authorOf({ metadata }: Note, writer: Writer): Pick<Incoming, "author" | "sender"> {
  if (writer.kind === "agent") return { author: "agent", sender: `agent:${writer.agent}` };
  const named = textField(metadata, "sender");
  const sender = named === TANDEM ? undefined : named;
  return textField(metadata, "automated")?.toLowerCase() === "true"
    ? { author: "automation", sender: sender ?? AUTOMATION }
    : { author: "person", sender: sender ?? OPERATOR_SENDER };
}

function isNewInbound({ id, tags, metadata }: Note): boolean {
  const isOutbound = tags.includes(TAGS.outbound) || textField(metadata, "direction")?.toLowerCase() === "outbound";
  return tags.includes(TAGS.inbound) && !isOutbound && metadata[MIRRORS] !== id;
}

/** Either `channel` or `agent` routes a note. */
async function channelOf(db: Db, vaults: Vaults, vault: string, { id, metadata }: Note): Promise<string> {
  const names = addresseesOf(metadata);
  for (const name of names) if ((await vaultOfChannel(db, name)) === vault) return name;
  for (const name of names) await requireChannelIn(db, vault, name, "agent");
  // The note may have been written before the rename, and read only after it.
  for (const name of names) {
    const { renamedTo: newName } = await renameOf(db, name);
    if (!newName || (await vaultOfChannel(db, newName)) !== vault) continue;
    const stale = ROUTING_KEYS.filter((key) => textField(metadata, key) === name);
    await vaults.remark(noteKey(vault, id), Object.fromEntries(stale.map((key) => [key, newName])));
    return newName;
  }
  const problem = names.length > 0 ? `No agent or channel is named ${names.join(" or ")}` : "The note names no agent";
  throw new TandemError("unknown_agent", `${problem}. Set "agent" in its metadata and save it again.`);
}
