import { listAgents } from "../agents/roster.ts";
import { routeChannel } from "../agents/routing.ts";
import type { ChannelRuntime } from "../channels/channel-runtime.ts";
import { chatOfThread, hasTransport, lastDeparture } from "../conversations/chats.ts";
import { findMessage, loadThread, threadIds } from "../conversations/rows.ts";
import { FIRST_OWNER, only } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { Person, UsableChannel } from "../core/person.ts";
import { within } from "../db/audience.ts";
import type { Db } from "../db/database.ts";
import { findPerson, mayUse, requirePerson } from "../people/people.ts";

interface ChatAccessDeps {
  db: Db;
  channelRuntime: Pick<ChannelRuntime, "admits">;
}

export type ChatAccess = ReturnType<typeof createChatAccess>;

/** Where a person may write: to the agents that are shared with them, and in their own chats with a bot that admits them. */
export function createChatAccess({ db, channelRuntime }: ChatAccessDeps) {
  async function mayWrite(
    person: Person | undefined,
    { channel, threadId = "" }: { channel: string; threadId?: string },
  ) {
    if (!person || person.removedAt) return false;
    if (person.role === "owner") return true;
    const chat = await chatOfThread(db, channel, threadId);
    if (chat !== undefined) return channelRuntime.admits(channel, chat);
    return mayUse(person, (await routeChannel(db, channel))?.agent);
  }

  async function isAdmittedTo(channel: string, person: Person): Promise<boolean> {
    for (const { id } of await threadIds(db, { audiences: only(person.id), channel }).execute())
      if (await mayWrite(person, { channel, threadId: id })) return true;
    return false;
  }

  async function usableChannels(id: string): Promise<UsableChannel[]> {
    const person = await requirePerson(db, id);
    const shared = (await listAgents(db)).flatMap((agent) => (mayUse(person, agent) ? agent.name : []));
    const written = await db
      .selectFrom("threads")
      .select("channel")
      .distinct()
      .where(within(only(id)))
      .orderBy("channel")
      .execute();
    return Array.fromAsync(new Set([...shared, ...written.map(({ channel }) => channel)]), async (name) => {
      const agent = (await routeChannel(db, name))?.agent;
      const isBot = await hasTransport(db, name);
      const { mode = "multi-threaded", shared: isShared = false } = agent ?? {};
      const canWrite = isBot ? await isAdmittedTo(name, person) : shared.includes(name);
      return { name, agent: agent?.name, mode, isBot, isShared, canWrite };
    });
  }

  async function requireWritable(id: string, place: { channel: string; threadId?: string }): Promise<void> {
    if (id === FIRST_OWNER) return;
    const person = await requirePerson(db, id);
    if (await mayWrite(person, place)) return;
    throw new TandemError(
      "forbidden",
      `No agent named ${place.channel} is shared with ${person.name}. The owner can share one.`,
    );
  }

  return {
    usableChannels,
    requireWritable,

    mayWriteIn: async (person: string, threadId: string): Promise<boolean> =>
      mayWrite(await findPerson(db, person), { channel: (await loadThread(db, threadId)).channel, threadId }),

    /** Whether a thread's chat is still let in by its bot, and nobody has left it since that `lastDeparture`. */
    async isChatIntact(threadId: string, departure: string | undefined): Promise<boolean> {
      const { channel } = await loadThread(db, threadId);
      const chat = await chatOfThread(db, channel, threadId);
      if (chat === undefined || !(await hasTransport(db, channel))) return false;
      return (await channelRuntime.admits(channel, chat)) && (await lastDeparture(db, channel, chat)) === departure;
    },

    /** A member can read on where they have written, also once the agent is no longer shared with them. */
    async requireReadable(id: string, channel: string): Promise<void> {
      if (
        await threadIds(db, { audiences: only(id), channel })
          .limit(1)
          .executeTakeFirst()
      )
        return;
      await requireWritable(id, { channel });
    },

    /** Whether a message that has waited may still have its turn. An access file can change without Tandem being told. */
    async isAllowed(messageId: string): Promise<boolean> {
      const inbound = await findMessage(db, messageId);
      if (!inbound || inbound.person === FIRST_OWNER) return true;
      return mayWrite(await findPerson(db, inbound.person), { channel: inbound.channel, threadId: inbound.thread_id });
    },
  };
}
