import { notesFolderOf } from "../../core/audience.ts";
import { hasCode, isRefusal, type TandemError } from "../../core/errors.ts";
import {
  MIRRORS,
  type NewFile,
  type Note,
  type NoteDraft,
  pathSegment,
  TAGS,
  type Vault,
  type Writer,
  writingFor,
} from "../../core/ports/vault.ts";
import { parseNoteKey } from "../../core/ports/vaults.ts";
import type { MirroredMessage, MirroredThread } from "./mirrored.ts";

/** Not the owner: nothing that Tandem writes on others' behalf may count as consent. */
export const MIRROR_WRITER: Writer = { kind: "other" };

export type Mirror = ReturnType<typeof createMirror>;

/** Shows conversations as notes. A note has its message's or its thread's id, which makes every write repeatable. */
export function createMirror(vault: Vault) {
  /** If someone has taken the usual path, the note is no less written: it goes beside theirs. */
  async function create(draft: NoteDraft & { id: string; path: string }, audience: string): Promise<void> {
    const writer = writingFor(audience, MIRROR_WRITER);
    try {
      await vault.create(draft, writer);
    } catch (error) {
      if (!hasCode(error, "path_conflict", "conflict")) throw error;
      // An attempt whose answer was lost may have been stored since this one looked.
      if (await vault.get(draft.id)) return;
      await vault.create({ ...draft, path: `${draft.path}-${crypto.randomUUID().slice(0, 8)}` }, writer);
    }
  }

  /** A remote vault keeps no file's name, so sizes tell which have arrived. One that it refuses holds up no other. */
  async function attachMissing(id: string, files: NewFile[], attached: { size: number }[]): Promise<void> {
    const sizes = attached.map(({ size }) => size);
    let refusal: TandemError | undefined;
    for (const file of files) {
      const at = sizes.indexOf(file.bytes.length);
      try {
        if (at < 0) await vault.attachFile(id, file);
        else sizes.splice(at, 1);
      } catch (error) {
        if (!isRefusal(error)) throw error;
        refusal ??= error;
      }
    }
    if (refusal) throw refusal;
  }

  /** Its own note or, failing that, the one that another program kept for this conversation before. */
  async function noteOf({ id, notePath }: MirroredThread, agent: string | undefined): Promise<Note | undefined> {
    const note = (await vault.get(id)) ?? (await vault.get(notePath));
    return note?.id === id || (note?.tags.includes(TAGS.thread) && note.metadata.agent === agent) ? note : undefined;
  }

  return {
    async putMessage(message: MirroredMessage, contents: NewFile[], isReworded?: boolean) {
      const { text, audience, fromNote } = message;
      const draft = messageDraft(message);
      const { id, tags, metadata } = draft;
      const note = await vault.get(id);
      if (!fromNote && !note) await create(draft, audience);
      if (fromNote && note) {
        // What its writer left out is filled in, so that one query by tag and channel finds it.
        const { agent, channel, person, [MIRRORS]: mark } = metadata;
        const wasRefused = note.metadata.status === "error" && { status: null, reason: null };
        await vault.annotate(id, {
          ...metadata,
          ...note.metadata,
          ...wasRefused,
          agent,
          channel,
          person,
          [MIRRORS]: mark,
        });
        if (!note.tags.includes(TAGS.message))
          await vault.update(id, { tags: { add: tags }, force: true }, MIRROR_WRITER);
      }
      if (note && isReworded) await vault.update(id, { content: text, force: true }, MIRROR_WRITER);
      if (note && message.claim) await vault.annotate(id, message.claim);
      if (contents.length > 0) await attachMissing(id, contents, note ? await vault.files(id) : []);
    },

    async putThread(thread: MirroredThread) {
      const draft = threadDraft(thread);
      const { metadata } = draft;
      const note = await noteOf(thread, metadata.agent);
      // Only the metadata is Tandem's. The note's text belongs to the owner.
      if (note) await vault.update(note.id, { metadata, force: true }, MIRROR_WRITER);
      else await create(draft, thread.audience);
    },

    async removeNote(id: string) {
      await vault.remove(parseNoteKey(id).id, { forGood: true });
    },
  };
}

export function messageDraft(message: MirroredMessage) {
  const { text, channel, audience, direction, folder = "channel" } = message;
  const { id } = parseNoteKey(message.id);
  const path = `${notesFolderOf(audience)}${folder}/${pathSegment(channel)}/${id}`;
  return { id, path, content: text, tags: [TAGS.message, TAGS[direction]], metadata: messageMetadata(message) };
}

export function threadDraft(thread: MirroredThread) {
  const { id, notePath: path, instructions: content } = thread;
  return { id, path, content, tags: [TAGS.thread], metadata: threadMetadata(thread) };
}

function messageMetadata(message: MirroredMessage): Record<string, string> {
  const { id, agent, channel, direction, sender, person, ts, threadId, subject, inReplyTo, extra } = message;
  return {
    ...extra,
    ...message.claim,
    agent,
    channel,
    direction,
    sender,
    ts,
    thread: threadId,
    [MIRRORS]: parseNoteKey(id).id,
    ...(person && { person }),
    ...(subject && { subject }),
    ...(message.partial && { partial: "true" }),
    ...(inReplyTo && { in_reply_to: parseNoteKey(inReplyTo).id }),
  };
}

/** Every value is text, as other programs that read these notes expect. */
function threadMetadata(thread: MirroredThread): Record<string, string> {
  const { agent, channel, title, status, mode, backend, summary, usage } = thread;
  return {
    agent: agent ?? channel,
    channel,
    title,
    status,
    mode,
    summary,
    backend,
    ...(thread.subject && { subject: thread.subject }),
    definition: thread.definitionId ?? "",
    session: thread.sessionId ?? "",
    started_at: thread.startedAt,
    last_turn_at: thread.lastTurnAt ?? "",
    turn_count: String(thread.turnCount),
    input_tokens: String(usage.inputTokens),
    output_tokens: String(usage.outputTokens),
    total_cost_usd: String(Number(usage.costUsd.toFixed(6))),
  };
}
