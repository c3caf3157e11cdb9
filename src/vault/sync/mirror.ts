import type { AgentSpec } from "../../core/agent.ts";
import { notesFolderOf } from "../../core/audience.ts";
import { hasCode, isRefusal, type TandemError } from "../../core/errors.ts";
import type { FileContent, Message, Thread } from "../../core/message.ts";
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

export interface MirroredMessage extends Message {
  agent: string;
  /** Further metadata, such as a callback's. */
  extra: Record<string, string>;
  /** Whether the message began as a note, which is then completed instead of written. */
  fromNote: boolean;
  /** Whether its sender has changed its text. Otherwise a note's text is never written twice. */
  isReworded?: boolean;
  /** Where its channel keeps its notes, if not in the usual place. */
  folder?: string;
  contents: FileContent[];
  /** How far attached clients have come with it, if it was put to them. This changes after the note is written. */
  claim?: { status: "pending" | "in-flight" | "handled"; claimedAt: string };
}

interface MirroredThread extends Thread {
  definitionId?: string;
  mode: AgentSpec["mode"];
  backend: AgentSpec["backend"];
  sessionId?: string;
  /** The text for a note that has to be written anew. */
  instructions?: string;
}

/** Not the owner: nothing that Tandem writes on others' behalf may count as consent. */
const TANDEM: Writer = { kind: "other" };

export type Mirror = ReturnType<typeof createMirror>;

/** Shows conversations as notes. A note has its message's or its thread's id, which makes every write repeatable. */
export function createMirror(vault: Vault) {
  /** If someone has taken the usual path, the note is no less written: it goes beside theirs. */
  async function create(draft: NoteDraft & { id: string; path: string }, audience: string): Promise<void> {
    const writer = writingFor(audience, TANDEM);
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
    async putMessage(message: MirroredMessage) {
      const { text, channel, audience, direction, fromNote, contents, folder = "channel" } = message;
      const { id } = parseNoteKey(message.id);
      const tags = [TAGS.message, TAGS[direction]];
      const metadata = messageMetadata(message);
      const note = await vault.get(id);
      if (!fromNote && !note)
        await create(
          {
            id,
            path: `${notesFolderOf(audience)}${folder}/${pathSegment(channel)}/${id}`,
            content: text,
            tags,
            metadata,
          },
          audience,
        );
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
        if (!note.tags.includes(TAGS.message)) await vault.update(id, { tags: { add: tags }, force: true }, TANDEM);
      }
      if (note && message.isReworded) await vault.update(id, { content: text, force: true }, TANDEM);
      if (note && message.claim) await vault.annotate(id, message.claim);
      if (contents.length > 0) await attachMissing(id, contents, note ? await vault.files(id) : []);
    },

    async putThread(thread: MirroredThread) {
      const metadata = threadMetadata(thread);
      const note = await noteOf(thread, metadata.agent);
      // Only the metadata is Tandem's. The note's text belongs to the owner.
      if (note) await vault.update(note.id, { metadata, force: true }, TANDEM);
      else
        await create(
          { id: thread.id, path: thread.notePath, content: thread.instructions, tags: [TAGS.thread], metadata },
          thread.audience,
        );
    },

    async removeNotes(ids: string[]) {
      for (const id of ids) await vault.remove(parseNoteKey(id).id, { forGood: true });
    },
  };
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
