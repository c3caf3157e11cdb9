import { addedChannels, channelsAnsweredBy } from "../agents/routing.ts";
import type { ChannelRuntime } from "../channels/channel-runtime.ts";
import { saveChannelState } from "../channels/state.ts";
import { threadsWith } from "../conversations/chats.ts";
import type { Control } from "../conversations/control.ts";
import { threadIds } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { EVERYONE, only } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { Person } from "../core/person.ts";
import { type Db, transact } from "../db/database.ts";
import { shutOutEntry } from "../db/revoked.ts";
import { listAccounts } from "../people/accounts.ts";
import type { Job } from "../schedules/job-rows.ts";
import type { Jobs } from "../schedules/jobs.ts";
import { accountsWithBots } from "./bot-accounts.ts";

interface WithdrawalDeps {
  db: Db;
  jobs: Jobs;
  control: Control;
  channelRuntime: ChannelRuntime;
}

export type Withdrawal = ReturnType<typeof createWithdrawal>;

/** Takes a bot or an agent away from someone, and ends what they have going on with it. */
export function createWithdrawal({ db, jobs, control, channelRuntime }: WithdrawalDeps) {
  async function endWork(threadIds: string[], itsJobs: Job[]): Promise<void> {
    for (const job of itsJobs) if (job.enabled) await jobs.pause(job);
    await transact(db, async (tx) => {
      for (const id of threadIds) await control.stopAll(tx, { id }, "access-ended");
    });
  }

  /** Says whether the bot had them on its list. Their jobs are paused, and their messages stay. */
  async function shutOut(channel: string, party: string): Promise<boolean> {
    const wasListed = await (await channelRuntime.access(channel)).revoke(party);
    const ids = (await threadsWith(db, party.trim(), [channel]).execute()).map(({ id }) => id);
    await endWork(
      ids,
      (await jobs.list(EVERYONE)).filter(({ threadId = "" }) => ids.includes(threadId)),
    );
    return wasListed;
  }

  /** The bots that admit someone, of those that `applies` to. Throws if one has them from a file, which Tandem never writes. */
  async function botsOf({ id, name }: Person, applies: (bot: string) => boolean) {
    const accounts = (await accountsWithBots(db, channelRuntime)).filter(({ person }) => person === id);
    const found = accounts
      .flatMap(({ party, bots }) => bots.map((bot) => ({ ...bot, party })))
      .filter((bot) => applies(bot.name));
    const fromFile = found.find(({ file }) => file);
    if (fromFile)
      throw new TandemError(
        "conflict",
        `${name} is listed as ${fromFile.party} in ${fromFile.file}, so nothing was changed. Take them out there first.`,
      );
    return found;
  }

  return {
    shutOut,
    botsOf: (person: Person) => botsOf(person, () => true),

    /** Takes someone's accounts off the stored lists also of the bots that cannot be opened now. */
    unlistEverywhere: (id: string): Promise<void> =>
      transact(db, async (tx) => {
        for (const { transport, party, person } of await listAccounts(tx))
          for (const bot of person === id ? await addedChannels(tx) : [])
            if (bot.transport === transport) await saveChannelState(tx, bot.name, shutOutEntry(party));
      }),

    async withdrawAgents(person: Person, agents: Agent[]): Promise<void> {
      if (agents.length === 0) return;
      const channels = (await Array.fromAsync(agents, (agent) => channelsAnsweredBy(db, agent))).flat();
      for (const { name, party } of await botsOf(person, (bot) => channels.includes(bot))) await shutOut(name, party);
      const theirs = await threadIds(db, { audiences: only(person.id) })
        .where("channel", "in", channels)
        .execute();
      await endWork(
        theirs.map(({ id }) => id),
        (await jobs.list(only(person.id))).filter(({ channel }) => channels.includes(channel)),
      );
    },
  };
}
