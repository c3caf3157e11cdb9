import { type Db, transact } from "../db/database.ts";
import { TandemError } from "../model/errors.ts";
import { addedChannels, type Channel, requireChannel, routeChannel } from "./channels.ts";
import { findAgent, listAgents, requireAgent } from "./roster.ts";

export type Channels = ReturnType<typeof createChannels>;

/** Adds, lists and removes channels. An agent's own comes and goes with the agent. */
export function createChannels({ db }: { db: Db }) {
  async function refuseAgentsOwn(from: Db, name: string, fix: string): Promise<void> {
    if (await findAgent(from, name))
      throw new TandemError("name_taken", `"name" is ${name}, which is an agent's own channel. ${fix}`);
  }

  return {
    require: (name: string) => requireChannel(db, name),

    async list() {
      const own = (await listAgents(db)).map(({ name, vault }) => ({
        name,
        transport: "vault",
        vault: vault.name,
        agent: name,
      }));
      const added = await Array.fromAsync(await addedChannels(db), async ({ name, transport, config }) => ({
        name,
        transport,
        vault: config.vault,
        agent: (await routeChannel(db, name))?.agent?.name,
      }));
      return [...own, ...added];
    },

    save: ({ name, transport, config }: Channel): Promise<void> =>
      transact(db, async (tx) => {
        await refuseAgentsOwn(tx, name, "Choose another.");
        if (config.agent) await requireAgent(tx, config.agent);
        const row = { transport, config_json: JSON.stringify(config) };
        await tx
          .insertInto("channels")
          .values({ name, ...row })
          .onConflict((conflict) => conflict.column("name").doUpdateSet(row))
          .execute();
      }),

    /** Its messages stay. Says whether there was such a channel. */
    async remove(name: string): Promise<boolean> {
      await refuseAgentsOwn(db, name, "Remove the agent instead.");
      const { numDeletedRows } = await db.deleteFrom("channels").where("name", "=", name).executeTakeFirstOrThrow();
      return numDeletedRows > 0;
    },
  };
}
