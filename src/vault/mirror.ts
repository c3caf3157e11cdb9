import { hasCode } from "../model/errors.ts";
import { MIRRORS, type Mirror, type MirroredMessage, type MirroredThread } from "../model/mirror.ts";
import { pathSegment, TAGS } from "../model/notes.ts";
import type { NoteDraft, Vault, Writer } from "../model/vault.ts";

/** Not the owner: nothing that Tandem writes on others' behalf may count as consent. */
const TANDEM: Writer = { kind: "other" };

/** Shows conversations as notes. A note has its message's or its thread's id, which makes every write repeatable. */
export function createMirror(vault: Vault): Mirror {
  /** If someone has taken the usual path, the note is no less written: it goes beside theirs. */
  async function create(draft: NoteDraft & { id: string; path: string }): Promise<void> {
    try {
      await vault.create(draft, TANDEM);
    } catch (error) {
      if (!hasCode(error, "path_conflict")) throw error;
      await vault.create({ ...draft, path: `${draft.path}-${crypto.randomUUID().slice(0, 8)}` }, TANDEM);
    }
  }

  return {
    target: `vault:${vault.name}`,

    async putMessage(message) {
      const { id, text, channel, direction, fromNote, contents } = message;
      const tags = [TAGS.message, TAGS[direction]];
      const metadata = messageMetadata(message);
      const note = await vault.get(id);
      if (!fromNote && !note)
        await create({ id, path: `channel/${pathSegment(channel)}/${id}`, content: text, tags, metadata });
      if (fromNote && note) {
        // What its writer left out is filled in, so that one query by tag and channel finds it.
        const { agent, channel, [MIRRORS]: mark } = metadata;
        const wasRefused = note.metadata.status === "error" && { status: null, reason: null };
        await vault.annotate(id, { ...metadata, ...note.metadata, ...wasRefused, agent, channel, [MIRRORS]: mark });
        if (!note.tags.includes(TAGS.message)) await vault.update(id, { tags: { add: tags }, force: true }, TANDEM);
      }
      const attached = note && contents.length > 0 ? (await vault.files(id)).length : 0;
      for (const file of contents.slice(attached)) await vault.attachFile(id, file);
    },

    async putThread(thread) {
      const metadata = threadMetadata(thread);
      // Only the metadata is Tandem's. The note's text belongs to the owner.
      if (await vault.get(thread.id)) await vault.update(thread.id, { metadata, force: true }, TANDEM);
      else await create({ id: thread.id, path: thread.notePath, tags: [TAGS.thread], metadata });
    },

    async removeNotes(ids) {
      for (const id of ids) await vault.remove(id);
    },
  };
}

function messageMetadata(message: MirroredMessage): Record<string, string> {
  const { id, agent, channel, direction, sender, ts, threadId, subject, inReplyTo, extra } = message;
  return {
    ...extra,
    agent,
    channel,
    direction,
    sender,
    ts,
    thread: threadId,
    [MIRRORS]: id,
    ...(subject && { subject }),
    ...(inReplyTo && { in_reply_to: inReplyTo }),
  };
}

/** Every value is text, as other programs that read these notes expect. */
function threadMetadata(thread: MirroredThread): Record<string, string> {
  const { agent, channel, title, status, mode, summary, usage } = thread;
  return {
    agent: agent ?? channel,
    channel,
    title,
    status,
    mode,
    summary,
    backend: "programmatic",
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
