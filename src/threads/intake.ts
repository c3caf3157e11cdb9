import { routeChannel } from "../agents/channels.ts";
import { type Db, transact } from "../db/database.ts";
import { TandemError } from "../model/errors.ts";
import { TANDEM } from "../model/message.ts";
import { MIRRORS } from "../model/mirror.ts";
import { TAGS, textField } from "../model/notes.ts";
import type { Note, NoteChange, Vault, Writer } from "../model/vault.ts";
import type { Accept } from "./accept.ts";
import type { Chains } from "./chain.ts";
import { NOTE_SOURCE } from "./delivery.ts";
import { type Cause, checkSize } from "./enqueue.ts";
import type { Instructions } from "./prompt.ts";
import { selectInbound, updateThread } from "./rows.ts";

/** Takes in what people and programs write into a vault: inbound messages, and the text of thread notes. */
export function createIntake({ db, vault, accept, chains }: { db: Db; vault: Vault; accept: Accept; chains: Chains }) {
  /** An agent that may write message notes is as bound by the caps as one that delegates. */
  async function causeOf(note: Note, writer: Writer): Promise<Cause> {
    const messageId = writer.kind === "agent" ? writer.messageId : undefined;
    const parent = messageId && (await selectInbound(db).where("id", "=", messageId).executeTakeFirst());
    if (!parent) return { hops: Math.min(Math.max(Math.trunc(Number(note.metadata.delegation_depth)) || 0, 0), 1000) };
    const step = await transact(db, (tx) => chains.extend(tx, parent));
    if ("refused" in step) throw new TandemError("limit_reached", step.refused);
    return step.cause;
  }

  async function takeMessage(note: Note, writer: Writer): Promise<void> {
    if (await db.selectFrom("messages").select("id").where("id", "=", note.id).executeTakeFirst()) return;
    const field = (key: string) => textField(note.metadata, key);
    const channel = await channelOf(db, note);
    const attachments = await vault.files(note.id);
    checkSize({ text: note.content, files: attachments });
    const files = await Array.fromAsync(attachments, async ({ name, mimeType, read }) => ({
      name,
      mimeType,
      bytes: await read(),
    }));
    const [replyTo, sender] = [field("reply_to"), field("sender")];
    await accept({
      channel,
      files,
      id: note.id,
      source: NOTE_SOURCE,
      sourceId: note.id,
      text: note.content,
      threadId: field("thread"),
      subject: field("subject"),
      inReplyTo: field("in_reply_to"),
      author: writer.kind === "agent" ? "agent" : "person",
      sender: writer.kind === "agent" ? `agent:${writer.agent}` : sender && sender !== TANDEM ? sender : "operator",
      cause: await causeOf(note, writer),
      callback: replyTo === undefined ? undefined : { channel: replyTo, correlationId: field("correlation_id") },
    });
  }

  async function takeInstructions(note: Note, byOwner: boolean): Promise<void> {
    const instructions: Instructions = { text: note.content.trim(), byOwner };
    const instructions_json = instructions.text ? JSON.stringify(instructions) : null;
    await updateThread(db, note.id)
      .set({ instructions_json })
      .where("instructions_json", "is distinct from", instructions_json)
      .execute();
  }

  return async function intake({ id, note, writer, foreign }: NoteChange): Promise<void> {
    if (!note) await updateThread(db, id).set({ instructions_json: null }).execute();
    else if (note.tags.includes(TAGS.thread)) await takeInstructions(note, !foreign.content);
    else if (isNewInbound(note)) await takeMessage(note, writer);
  };
}

function isNewInbound({ id, tags, metadata }: Note): boolean {
  const isOutbound = tags.includes(TAGS.outbound) || textField(metadata, "direction")?.toLowerCase() === "outbound";
  return tags.includes(TAGS.inbound) && !isOutbound && metadata[MIRRORS] !== id;
}

/** Either `channel` or `agent` routes a note. */
async function channelOf(db: Db, { metadata }: Note): Promise<string> {
  const names = ["channel", "agent"].flatMap((key) => textField(metadata, key) ?? []);
  for (const name of names) if (await routeChannel(db, name)) return name;
  const problem = names.length > 0 ? `No agent or channel is named ${names.join(" or ")}` : "The note names no agent";
  throw new TandemError("unknown_agent", `${problem}. Set "agent" in its metadata and save it again.`);
}
