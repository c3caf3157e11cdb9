import { addedChannels, routeChannel } from "../agents/routing.ts";
import { chatKey, threadsWith } from "../conversations/chats.ts";
import { moveThread } from "../conversations/move-thread.ts";
import { TandemError } from "../core/errors.ts";
import type { Person } from "../core/person.ts";
import { partyOf } from "../core/ports/channel.ts";
import { type Db, startsWith, type Tx, transact } from "../db/database.ts";
import {
  addPersonFor,
  type ChatAccount,
  freeName,
  holderOfAccount,
  isNextTheOwner,
  linkAccount,
  listAccounts,
  placeholderName,
  wasRemoved,
} from "../people/accounts.ts";
import { requireActive, savePerson } from "../people/people.ts";
import type { Basics, Lanes } from "../queue/lanes.ts";
import { mayWriteTo, type Rules } from "./access-rules.ts";

/** What a channel knows of an account. `person` is the id of whom the owner says it is. */
export interface Party {
  id: string;
  name?: string;
  person?: string;
}

export type ChatPeople = ReturnType<typeof createChatPeople>;

/** Says which person or group each chat of a channel is with. Whoever is admitted and not known yet becomes a member. */
export function createChatPeople({ db, lanes }: Basics<"db" | "lanes">, channel: string, transport: string) {
  const holderOf = (party: string, from = db) => holderOfAccount(from, { transport, party });

  /** Without its access file, the list may not begin with the owner. */
  const isOwnerUnknown = async ({ fileError }: Rules) => fileError !== undefined && isNextTheOwner(db, transport);

  async function identify(rules: Rules, { id: party, name, person: chosen }: Party): Promise<Person> {
    const account = { transport, party };
    const isSettled = (known?: Person): known is Person =>
      known !== undefined && known.id === (chosen ?? known.id) && !(name && known.name === placeholderName(account));
    const known = await holderOf(party);
    if (isSettled(known)) return known;
    if (!known && !chosen && (await isOwnerUnknown(rules)))
      throw new TandemError(
        "conflict",
        `The bot's access file is invalid, so Tandem cannot tell who its owner is. Mend it, or say whose this is with "person".`,
      );

    return transact(db, async (tx) => {
      const agent = (await routeChannel(tx, channel))?.agent?.definitionId;
      const newcomer = {
        ...account,
        name,
        agent,
        isGroup: rules.isGroup(party),
        isListedFirst: firstInPrivate(rules) === party && ((await oldestBot(tx, transport)) ?? channel) === channel,
      };
      const person = chosen
        ? await requireActive(tx, chosen)
        : ((await holderOf(party, tx)) ?? (await addPersonFor(tx, newcomer)));
      if (person.name === placeholderName(account) && name) person.name = await freeName(tx, newcomer);
      await savePerson(tx, person);
      await giveAccount(tx, lanes, account, person);
      return person;
    });
  }

  /** Identifies all who are listed, in the list's order. */
  async function identifyAll(rules: Rules): Promise<Map<string, Person>> {
    const people = new Map<string, Person>();
    if (await isOwnerUnknown(rules)) return people;
    // The owner comes first, since nobody is taken for them once any account is known.
    const firstId = firstInPrivate(rules);
    const first = rules.people.filter(({ id }) => id === firstId);
    for (const { id, name } of [...first, ...rules.people, ...rules.groups])
      people.set(id, await identify(rules, { id, name }));
    return people;
  }

  return {
    identify,
    identifyAll,
    holderOf: (party: string) => holderOf(party),
    require: (nameOrId: string) => requireActive(db, nameOrId),
    wasRemoved: (party: string) => wasRemoved(db, { transport, party }),
    isNextTheOwner: () => isNextTheOwner(db, transport),

    /** The account or group by which this bot reaches an audience, if it may write to one. */
    async partyFor(rules: Rules, audience: string): Promise<string | undefined> {
      const listed = [...(await identifyAll(rules))].flatMap(([party, { id }]) => (id === audience ? party : []));
      const others = (await listAccounts(db)).flatMap((one) =>
        one.transport === transport && one.person === audience ? one.party : [],
      );
      return [...listed, ...others].find((party) => mayWriteTo(rules, party));
    },

    /** Gives each chat that has a thread to whom it is with, also one from before there were people. */
    async assignChats(rules: Rules): Promise<void> {
      if (await isOwnerUnknown(rules)) return;
      await identifyAll(rules);
      const threads = db.selectFrom("threads").select(["key", "audience", "subject"]).where("channel", "=", channel);
      for (const { key, audience, subject } of await threads.where(startsWith("key", chatKey(""))).execute()) {
        const party = partyOf(key.slice(chatKey("").length));
        const person = await identify(rules, { id: party, name: subject ?? undefined });
        if (person.id !== audience) await transact(db, (tx) => giveAccount(tx, lanes, { transport, party }, person));
      }
    },
  };
}

/** The first listed person who may write in private, whenever the bot is on. */
const firstInPrivate = (rules: Rules) =>
  rules.people.find(({ id }) => mayWriteTo({ ...rules, policy: "allowlist" }, id))?.id;

/** The bot of this service that was written to first, if any has been. */
export async function oldestBot(db: Db, transport: string): Promise<string | undefined> {
  const first = await db
    .selectFrom("threads")
    .innerJoin("channels", "channels.name", "threads.channel")
    .select("channel")
    .where("transport", "=", transport)
    .where(startsWith("key", chatKey("")))
    .orderBy("started_at")
    .limit(1)
    .executeTakeFirst();
  return first?.channel;
}

/** An account's chats go with it, on every bot of its service. */
async function giveAccount(tx: Tx, lanes: Lanes, account: ChatAccount, person: Person): Promise<void> {
  await linkAccount(tx, account, person);
  const bots = (await addedChannels(tx)).flatMap(({ name, transport }) =>
    transport === account.transport ? name : [],
  );
  for (const thread of await threadsWith(tx, account.party, bots).where("audience", "!=", person.id).execute())
    await moveThread(tx, lanes, thread, person.id);
}
