import { listFiles, MESSAGE_NOT_DELETED, textOf } from "../conversations/rows.ts";
import { isGroup, only } from "../core/audience.ts";
import { parseCommand } from "../core/commands.ts";
import { hasCode } from "../core/errors.ts";
import { AGENT, TANDEM, TERMINAL } from "../core/message.ts";
import { type NoteQuery, TAGS } from "../core/ports/vault.ts";
import { EMBEDDED, noteKey, type Vaults } from "../core/ports/vaults.ts";
import { localStamp } from "../core/text.ts";
import { within } from "../db/audience.ts";
import type { Db, Row } from "../db/database.ts";
import { namesOf } from "../people/people.ts";
import { MAX } from "../vault/capacity.ts";
import { excerpt } from "./excerpt.ts";

const MESSAGE_LENGTH = 1200;
const ANSWER_LENGTH = 16_000;
/** Of one message: an answer can come in several. */
const MAX_REPLIES = 2;
/** A channel may also hold the notes of the agent that answered it before, so more are read than are given. */
const PAGE = 100;
const MAX_PAGES = 10;

/** Who is asking: one agent, at work for one audience, on one message. */
interface Asker {
  definitionId: string;
  audience: string;
  messageId: string;
}

/** One that has matched has the passage which did. */
type Message = Row<"messages"> & { passage?: string };

export type Recall = ReturnType<typeof createRecall>;

/**
 * Searches an agent's earlier conversations with one audience. The notes of the messages only find and rank them:
 * whose a message is, and what it says, comes from its row, since anyone may write or relabel a note.
 */
export function createRecall({ db, vaults }: { db: Db; vaults: Vaults }) {
  const messagesOf = ({ definitionId, audience }: Asker) =>
    db
      .selectFrom("messages")
      .where("definition_id", "=", definitionId)
      .where(within(only(audience)));

  /** All but Tandem's own notices, and the messages that are being answered or are still to be. */
  const earlier = (asker: Asker) =>
    messagesOf(asker)
      .selectAll()
      .where(MESSAGE_NOT_DELETED)
      .where("sender", "!=", TANDEM)
      .where("id", "!=", asker.messageId)
      .where((row) => row.or([row("state", "is", null), row("state", "not in", ["queued", "held"])]));

  /** By vault, the channel names that the notes can have. After a rename they keep the old one for a while. */
  async function placesOf(asker: Asker): Promise<[vault: string, channels: string[]][]> {
    const used = await messagesOf(asker).select(["vault", "channel"]).distinct().execute();
    const names = db.selectFrom("agent_names").select("name").where("definition_id", "=", asker.definitionId);
    const own = (await names.execute()).map(({ name }) => name);
    return Array.from(
      Map.groupBy(used, ({ vault }) => vault),
      ([vault, rows]) => [vault, [...new Set([...rows.map(({ channel }) => channel), ...own])]],
    );
  }

  /** The asker's messages in one vault that match, the best first. */
  async function search(asker: Asker, vault: string, channels: string[], question: string, count: number) {
    const query: NoteQuery = {
      search: question,
      sort: "relevance",
      tag: [TAGS.message],
      metadata: channels.length > MAX.filterValues ? {} : { channel: { in: channels } },
      limit: PAGE,
    };
    const view = vault === EMBEDDED ? { audiences: only(asker.audience) } : undefined;
    const hits: Message[] = [];
    for (let page = 0; page < MAX_PAGES && hits.length < count; page++) {
      const { notes } = await vaults.get(vault).query({ ...query, offset: page * PAGE }, view);
      for (const { id, passage } of notes) {
        const mirrored = earlier(asker)
          .where("vault", "=", vault)
          .where("id", "in", [noteKey(vault, id), id]);
        const message = await mirrored.executeTakeFirst();
        if (message && !isCommand(message) && hits.push({ ...message, passage }) === count) break;
      }
      if (notes.length < PAGE) break;
    }
    return hits;
  }

  /** A message with the one that it answers, or with its answers. Oldest first. */
  async function exchangeAround(asker: Asker, hit: Message): Promise<Message[]> {
    const others =
      hit.direction === "outbound"
        ? earlier(asker).where("id", "=", hit.in_reply_to ?? "")
        : earlier(asker).where((row) => row.and({ in_reply_to: hit.id, direction: "outbound" }));
    const found = await others.orderBy("seq", "desc").limit(MAX_REPLIES).execute();
    return [hit, ...found].sort((one, other) => one.seq - other.seq);
  }

  async function describe({ thread_id, channel }: Message, exchange: Message[], question: string) {
    const thread = await db.selectFrom("threads").select("title").where("id", "=", thread_id).executeTakeFirst();
    const [names, files] = [
      await namesOf(
        db,
        exchange.map(({ person }) => person),
      ),
      await listFiles(
        db,
        exchange.map(({ id }) => id),
      ),
    ];
    const byPeople = await db
      .selectFrom("turns")
      .select("message_id")
      .where("author", "=", "person")
      .where(
        "message_id",
        "in",
        exchange.map(({ id }) => id),
      )
      .execute();
    const speakerOf = ({ id, direction, sender, person, audience }: Message) => {
      if (direction === "outbound") return sender === AGENT ? "you" : sender;
      // Such a message comes from a file that the agent can write.
      if (sender === TERMINAL) return sender;
      // In a group, someone who is no person here writes in the group's name.
      const isKnown =
        byPeople.some(({ message_id }) => message_id === id) && !(isGroup(audience) && person === audience);
      return (isKnown && names.get(person)) || sender;
    };
    return {
      thread: thread?.title,
      channel,
      messages: exchange.map((message) => {
        const attached = files.filter(({ message_id }) => message_id === message.id).map(({ name }) => name);
        return {
          at: localStamp(new Date(message.created_at)),
          from: speakerOf(message),
          text: excerpt(textOf(message), message.passage ?? question, MESSAGE_LENGTH),
          ...(attached.length > 0 && { files: attached }),
        };
      }),
    };
  }

  return async function recall(asker: Asker, { question, limit }: { question: string; limit: number }) {
    const ranked: { rank: number; hit: Message }[] = [];
    const remarks: string[] = [];
    for (const [vault, channels] of await placesOf(asker)) {
      try {
        // A question and its answer often both match, and then make one hit.
        const hits = await search(asker, vault, channels, question, 2 * limit);
        ranked.push(...hits.map((hit, rank) => ({ hit, rank })));
      } catch (error) {
        if (!hasCode(error, "vault_unavailable", "unknown_vault")) throw error;
        remarks.push(`The conversations in the vault ${vault} could not be searched, as it is out of reach.`);
      }
    }

    const hits: Awaited<ReturnType<typeof describe>>[] = [];
    const given = new Set<string>();
    let room = ANSWER_LENGTH;
    // Scores of different vaults cannot be compared, so their hits take turns.
    for (const { hit } of ranked.sort((one, other) => one.rank - other.rank)) {
      if (given.has(hit.id)) continue;
      const exchange = await exchangeAround(asker, hit);
      const described = await describe(hit, exchange, question);
      room -= JSON.stringify(described).length;
      if (room < 0 && hits.length > 0) break;
      for (const { id } of exchange) given.add(id);
      if (hits.push(described) === limit) break;
    }
    if (hits.length === 0) remarks.push("Nothing was found. Try the words that would have been used at the time.");
    return { hits, ...(remarks.length > 0 && { remarks }) };
  };
}

/** The text of `/steer` is a message like any other. */
function isCommand(message: Message): boolean {
  const command = message.direction === "inbound" ? parseCommand(textOf(message)) : undefined;
  return command !== undefined && command.name !== "steer";
}
