import { FIRST_OWNER } from "../core/audience.ts";
import { MAX_NAME_LENGTH, type Person, PersonName } from "../core/person.ts";
import { type Db, type Tx, upsert } from "../db/database.ts";
import { readMark, saveMark } from "../db/settings.ts";
import { addPerson, isNameFree, personIn, requirePerson } from "./people.ts";

/** A person's account, or a group, at a chat service. It is the same on all bots of that service. */
export interface ChatAccount {
  transport: string;
  party: string;
}

/** An account that Tandem has not known so far. */
export interface Newcomer extends ChatAccount {
  /** As the service gives it. */
  name?: string;
  isGroup: boolean;
  /** Whether it heads the list of people of its service's oldest bot. */
  isListedFirst: boolean;
  /** The definition of the agent that answers that bot. */
  agent?: string;
}

const pairedMark = (transport: string) => `paired:${transport}`;

export async function holderOfAccount(db: Db, { transport, party }: ChatAccount): Promise<Person | undefined> {
  const row = await db
    .selectFrom("chat_accounts")
    .innerJoin("people", "people.id", "chat_accounts.person")
    .selectAll("people")
    .where("transport", "=", transport)
    .where("party", "=", party)
    .executeTakeFirst();
  return row && personIn(row);
}

/** Whether its person has been deleted. Only being listed again lets it back in, also to a group or an open bot. */
export async function wasRemoved(db: Db, account: ChatAccount): Promise<boolean> {
  return (
    (
      await db
        .selectFrom("chat_accounts")
        .select("person")
        .where((row) => row.and(account))
        .executeTakeFirst()
    )?.person === null
  );
}

export const listAccounts = (db: Db) =>
  db.selectFrom("chat_accounts").selectAll().orderBy("transport").orderBy("party").execute();

/** Only the very first account that is let in at a service is taken to be the owner's. No later one ever is. */
export const isNextTheOwner = async (db: Db, transport: string) => !(await readMark(db, pairedMark(transport)));

/** Makes a member or a group for an account, unless it is the owner's. */
export async function addPersonFor(tx: Tx, newcomer: Newcomer): Promise<Person> {
  const { transport, isGroup, isListedFirst, agent } = newcomer;
  if (isListedFirst && (await isNextTheOwner(tx, transport))) return requirePerson(tx, FIRST_OWNER);
  const role = isGroup ? "group" : "member";
  return addPerson(tx, { name: await freeName(tx, newcomer), role, agents: agent ? [agent] : [], sharedTags: [] });
}

export async function linkAccount(tx: Tx, { transport, party }: ChatAccount, person: Person): Promise<void> {
  await upsert(tx, "chat_accounts", { transport, party }, { person: person.id });
  if (person.role !== "group") await saveMark(tx, pairedMark(transport), "true");
}

/** The name of someone who was let in by their id alone, until their first message. */
export const placeholderName = ({ transport, party }: ChatAccount) => `${transport} ${party}`.slice(0, MAX_NAME_LENGTH);

/** The name that a service gives, as far as it can be a person's, and with a number if it is taken. */
export async function freeName(db: Db, account: ChatAccount & { name?: string }): Promise<string> {
  const words = account.name?.replace(/\(@\w+\)$/, "").match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}.'’_-]*/gu) ?? [];
  const given = PersonName.safeParse(
    words
      .join(" ")
      .slice(0, MAX_NAME_LENGTH - 6)
      .toWellFormed(),
  ).data;
  const base = given ?? placeholderName(account);
  for (let count = 1; ; count++) {
    const name = count === 1 ? base : `${base} ${count}`;
    if (await isNameFree(db, name)) return name;
  }
}
