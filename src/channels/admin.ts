import { z } from "zod";
import { refuseArchiveName } from "../agents/identity/holders.ts";
import type { Identities } from "../agents/identity/identities.ts";
import { findAgent, listAgents, requireAgent } from "../agents/roster.ts";
import { addedChannels, type ChannelRecord, requireChannel, routeChannel } from "../agents/routing.ts";
import { requireVault, vaultOfChannel } from "../agents/vaults.ts";
import { listenLane, makeChatsDue } from "../conversations/chat-lanes.ts";
import { TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { Setup, Transport } from "../core/ports/channel.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { removeSecrets, type Secrets } from "../db/secrets.ts";
import type { Lanes } from "../queue/lanes.ts";

export interface ChannelsDeps {
  db: Db;
  lanes: Lanes;
  bus: Bus;
  secrets: Secrets;
  identities: Pick<Identities, "archive">;
  /** By name. `vault` is not among them. */
  transports: Record<string, Transport>;
  /** Told when a channel has been added or changed. */
  onSave(): Promise<void>;
}

const secretOf = (name: string) => ({ kind: "channel", scope: "", name }) as const;

export type Channels = ReturnType<typeof createChannels>;

/** Adds, lists and removes channels. An agent's own comes and goes with the agent. */
export function createChannels({ db, lanes, bus, secrets, identities, transports, onSave }: ChannelsDeps) {
  async function refuseAgentsOwn(from: Db, name: string, fix: string): Promise<void> {
    if (await findAgent(from, name))
      throw new TandemError("name_taken", `"name" is ${name}, which is an agent's own channel. ${fix}`);
  }

  /** Nothing for a vault channel. */
  async function setupOf(name: string): Promise<{ transport: Transport; setup: Setup } | undefined> {
    const [record] = await addedChannels(db, name);
    const transport = record && transports[record.transport];
    if (!transport) return undefined;
    const { agent: _, ...config } = record.config;
    const secret = (await secrets.read(db, "channel", "")).get(name);
    return { transport, setup: { config, secret, identity: record.identity } };
  }

  async function setUp({ name, transport: kind, config: { agent: _, ...config } }: ChannelRecord): Promise<Setup> {
    const transport = transports[kind];
    if (!transport) {
      // A vault channel stays in its vault, unless another is named.
      const old = (await addedChannels(db, name)).find((record) => record.transport === kind);
      const { agent: _, ...kept } = config.vault ? {} : (old?.config ?? {});
      return { config: { vault: EMBEDDED, ...kept, ...config } };
    }
    const given = parse(z.object({ config: transport.config }), { config }, "The channel").config;
    const old = await setupOf(name);
    return transport.setUp(given, old?.transport === transport ? old.setup : undefined);
  }

  /** Ends what the channel did as it was, and has what waited on it look again. */
  async function release(tx: Tx, name: string): Promise<void> {
    await removeSecrets(tx, secretOf(name));
    await lanes.cancel(tx, listenLane(name));
    await makeChatsDue(tx, lanes, name);
    tx.afterCommit(() => bus.publish("channel", name, null));
  }

  return {
    transports: ["vault", ...Object.keys(transports)],
    require: (name: string) => requireChannel(db, name),
    vaultOf: (name: string) => vaultOfChannel(db, name),
    setupOf,

    async list() {
      const own = (await listAgents(db)).map(({ name, definedIn }) => ({
        name,
        transport: "vault",
        vault: definedIn,
        agent: name,
      }));
      const added = await Array.fromAsync(await addedChannels(db), async ({ name, transport, config }) => ({
        name,
        transport,
        vault: config.vault,
        agent: (await routeChannel(db, name))?.agent?.name,
        config: transport === "vault" ? undefined : config,
      }));
      return [...own, ...added];
    },

    /** Adds a channel, or changes the one of that name. `config` is as its transport takes it. */
    async save(channel: ChannelRecord): Promise<void> {
      const { name, transport } = channel;
      const { agent } = channel.config;
      const { config, secret, identity = null } = await setUp(channel);
      await transact(db, async (tx) => {
        await refuseAgentsOwn(tx, name, "Choose another.");
        refuseArchiveName(name);
        await identities.archive(tx, name);
        if (agent) await requireAgent(tx, agent);
        if (channel.config.vault) await requireVault(tx, channel.config.vault, "config.vault", "invalid_request");
        const added = await addedChannels(tx);
        const twin = added.find((other) => other.name !== name && other.identity === identity);
        if (twin)
          throw new TandemError(
            "conflict",
            `The channel ${twin.name} already uses this ${transport} account. Change that channel, or use another account.`,
          );
        if (added.some((old) => old.name === name && (old.identity ?? null) !== identity))
          await tx.deleteFrom("channel_state").where("channel", "=", name).execute();
        const row = { transport, identity, config_json: JSON.stringify(Object.assign({ agent }, config)) };
        await tx
          .insertInto("channels")
          .values({ name, ...row })
          .onConflict((conflict) => conflict.column("name").doUpdateSet(row))
          .execute();
        await release(tx, name);
        if (secret !== undefined) await secrets.put(tx, secretOf(name), secret);
        if (transports[transport]?.listens) await lanes.add(tx, listenLane(name), {});
      });
      await onSave();
    },

    /** Its messages stay. Says whether there was such a channel. */
    remove: (name: string): Promise<boolean> =>
      transact(db, async (tx) => {
        await refuseAgentsOwn(tx, name, "Remove the agent instead.");
        const { numDeletedRows } = await tx.deleteFrom("channels").where("name", "=", name).executeTakeFirstOrThrow();
        await release(tx, name);
        return numDeletedRows > 0;
      }),
  };
}
