import type { ChannelRuntime } from "../channels/channel-runtime.ts";
import type { Db } from "../db/database.ts";
import { listAccounts } from "../people/accounts.ts";

/** Every known account and group, each with the bots that list it. Whoever a bot lists is known from here on. */
export async function accountsWithBots(db: Db, channelRuntime: ChannelRuntime) {
  const bots = await Array.fromAsync(await channelRuntime.bots(), async ({ name, kind, admission }) => {
    const { people, groups, file } = await admission.forOwner.read();
    return { name, kind, file, entries: [...people, ...groups] };
  });
  return (await listAccounts(db)).map((account) => ({
    ...account,
    bots: bots.flatMap(({ name, kind, file, entries }) => {
      const own = entries.filter(({ id }) => kind === account.transport && id === account.party);
      return own.length > 0 ? { name, file: own.some(({ isFromFile }) => isFromFile) ? file : undefined } : [];
    }),
  }));
}
