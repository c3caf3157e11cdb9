import { listAgents, requireAgent } from "../agents/roster.ts";
import type { Tokens } from "../auth/tokens.ts";
import { spentTodayByPerson } from "../budgets/spend.ts";
import type { ChannelRuntime } from "../channels/channel-runtime.ts";
import { writtenBy } from "../conversations/enqueue.ts";
import type { Agent } from "../core/agent.ts";
import { type Audiences, EVERYONE, FIRST_OWNER, includes, only } from "../core/audience.ts";
import { ignoring, TandemError } from "../core/errors.ts";
import type { ListedMcpServer } from "../core/mcp-servers.ts";
import type { ListedPerson, Person, ReachNotice, SharedTag } from "../core/person.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import type { Vault } from "../core/ports/vault.ts";
import type { Credentials } from "../credentials/credentials.ts";
import { type Db, transact } from "../db/database.ts";
import {
  addPerson,
  isNameFree,
  listPeople,
  mayUse,
  noSuchPerson,
  requireActive,
  requirePerson,
  savePerson,
} from "../people/people.ts";
import type { Holds } from "../turns/holds.ts";
import { accountsWithBots } from "./bot-accounts.ts";
import { describeReach, type SharedAgent } from "./reach-notice.ts";
import type { Withdrawal } from "./withdrawal.ts";

/** `agents` are names. A null budget is none. */
export type PersonDraft = Pick<Person, "name" | "agents" | "sharedTags"> & {
  role: "owner" | "member";
  dailyBudgetUsd?: number | null;
};

interface AdminDeps {
  db: Db;
  vault: Vault;
  tokens: Tokens;
  credentials: Credentials;
  mcpServers: { list(): Promise<ListedMcpServer[]> };
  channelRuntime: ChannelRuntime;
  withdrawal: Withdrawal;
  holds: Holds;
  runner: Pick<TurnRunner, "retire">;
}

export type PeopleAdmin = ReturnType<typeof createPeopleAdmin>;

/** Adds, lists and changes people. */
export function createPeopleAdmin(deps: AdminDeps) {
  const { db, vault, tokens, credentials, mcpServers, channelRuntime, withdrawal, holds, runner } = deps;
  async function list(): Promise<ListedPerson[]> {
    const accounts = await accountsWithBots(db, channelRuntime);
    const [agents, spent] = [await listAgents(db), await spentTodayByPerson(db)];
    return (await listPeople(db)).map((person) => ({
      ...person,
      agents: agents.flatMap((agent) => (mayUse(person, agent) ? agent.name : [])),
      spentTodayUsd: spent.get(person.id) ?? 0,
      accounts: accounts
        .filter((one) => one.person === person.id)
        .map(({ transport, party, bots }) => ({ transport, id: party, bots: bots.map(({ name }) => name) })),
    }));
  }

  async function describe(nameOrId: string): Promise<ListedPerson> {
    const { id } = await requirePerson(db, nameOrId);
    const listed = (await list()).find((one) => one.id === id);
    if (!listed) throw noSuchPerson(nameOrId);
    return listed;
  }

  const agentsNamed = (from: Db, names: string[]) =>
    Array.fromAsync(new Set(names), (name) => requireAgent(from, name));
  const idsOf = async (from: Db, names: string[]) =>
    (await agentsNamed(from, names)).map(({ definitionId }) => definitionId);

  async function requireFreeName(from: Db, name: string, ownId?: string): Promise<void> {
    if (await isNameFree(from, name, ownId)) return;
    const holder = await requirePerson(from, name).catch(ignoring("not_found"));
    const why = holder?.removedAt
      ? `A removed person is still named ${name}. Delete their data, or choose another name.`
      : `Someone is already named ${name}. Choose another name.`;
    throw new TandemError("name_taken", why);
  }

  async function describeAgent(agent: Agent): Promise<SharedAgent> {
    const secrets = (await credentials.listFor(db, agent)).map(({ name, use }) => ({ name, hasHosts: !!use }));
    const found = await credentials.of(db, agent).catch(ignoring("secret_unreadable"));
    const signIns = (await mcpServers.list()).flatMap((server) =>
      server.agent === agent.name && server.access === "sign-in" ? server.name : [],
    );
    return { agent, secrets, signIns, isOnSubscription: found?.credential?.kind === "oauth-token" };
  }

  /** A mistyped tag shares nothing, and would otherwise look like a success. */
  async function warnOfUnused({ tag }: SharedTag): Promise<string[]> {
    const { notes } = await vault.query({ tag: [tag], limit: 1 }, { audiences: only(FIRST_OWNER) });
    return notes.length > 0 ? [] : [`No note is tagged #${tag} yet, so that shares nothing for now.`];
  }

  return {
    list,
    describe,
    require: (nameOrId: string) => requireActive(db, nameOrId),

    signatureOf: (id: string) => writtenBy(db, id),

    /** What one person or group sees, for a caller who sees at least that. */
    async narrow(audiences: Audiences, nameOrId: string | undefined): Promise<Audiences> {
      if (nameOrId === undefined) return audiences;
      // Whoever does not see everyone does not learn here who else there is.
      const person = await requirePerson(db, nameOrId).catch(
        audiences === EVERYONE ? undefined : ignoring("not_found"),
      );
      if (!person || !includes(audiences, person.id))
        throw new TandemError("forbidden", `"person" is someone whose conversations you cannot see. Leave it out.`);
      return { own: person.id, withGroups: person.role === "owner" };
    },

    async reach({ role, agents, sharedTags }: Pick<Person, "role" | "agents" | "sharedTags">): Promise<ReachNotice> {
      const shared = role === "owner" ? await listAgents(db) : await agentsNamed(db, agents);
      const { sentence, warnings } = describeReach(role, await Array.fromAsync(shared, describeAgent), sharedTags);
      const unused = role === "owner" ? [] : await Array.fromAsync(sharedTags, warnOfUnused);
      return { sentence, warnings: [...warnings, ...unused.flat()] };
    },

    async add({ agents, dailyBudgetUsd, ...draft }: PersonDraft): Promise<ListedPerson> {
      const { id } = await transact(db, async (tx) => {
        await requireFreeName(tx, draft.name);
        return addPerson(tx, {
          ...draft,
          agents: await idsOf(tx, agents),
          dailyBudgetUsd: dailyBudgetUsd ?? undefined,
        });
      });
      return describe(id);
    },

    async change(
      nameOrId: string,
      { agents, dailyBudgetUsd, ...changes }: Partial<PersonDraft>,
    ): Promise<ListedPerson> {
      const old = await requireActive(db, nameOrId);
      const { id } = old;
      const role = changes.role ?? old.role;
      if (role !== old.role && (id === FIRST_OWNER || old.role === "group"))
        throw new TandemError(
          "invalid_request",
          `${old.name} is ${id === FIRST_OWNER ? "the first owner" : "a group"}, and keeps that role.`,
        );
      if (changes.name !== undefined) await requireFreeName(db, changes.name, id);
      const kept = agents && (await idsOf(db, agents));
      const withdrawn = (await listAgents(db)).filter(
        (agent) => mayUse(old, agent) && !mayUse({ ...old, role, agents: kept ?? old.agents }, agent),
      );
      // A bot would go on lending them an agent that is taken away here.
      await withdrawal.withdrawAgents(old, withdrawn);
      // Before and after: a crash must leave no sign-in with the old role, and neither may one be made in between.
      if (role !== old.role) await tokens.revokeAllOf(id);
      await transact(db, async (tx) => {
        const now = await requireActive(tx, id);
        if (changes.name !== undefined) await requireFreeName(tx, changes.name, id);
        const budget = dailyBudgetUsd === undefined ? now.dailyBudgetUsd : (dailyBudgetUsd ?? undefined);
        await savePerson(tx, { ...now, ...changes, agents: kept ?? now.agents, dailyBudgetUsd: budget });
      });
      if (role !== old.role) await tokens.revokeAllOf(id);
      await runner.retire({ isSpare: true });
      await holds.reconsider();
      return describe(id);
    },
  };
}
