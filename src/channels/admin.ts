import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { refuseArchiveName } from "../agents/identity/holders.ts";
import type { Identities } from "../agents/identity/identities.ts";
import { findAgent, listAgents, requireAgent } from "../agents/roster.ts";
import {
  addedChannels,
  type ChannelRecord,
  requireChannel,
  requireVault,
  routeChannel,
  vaultOfChannel,
} from "../agents/routing.ts";
import { listenLane, makeChatsDue } from "../conversations/chats.ts";
import { TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import { formOf, type Transport } from "../core/ports/channel.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { type Db, type Tx, transact, upsert } from "../db/database.ts";
import { removeSecrets, type Secrets } from "../db/secrets.ts";
import type { Basics } from "../queue/lanes.ts";
import { GAVE_UP } from "./faults.ts";
import { saveChannelState } from "./state.ts";

type Fields = Record<string, unknown>;

export interface ChannelsDeps extends Basics<"db" | "lanes" | "bus"> {
  secrets: Secrets;
  identities: Pick<Identities, "archive">;
  /** By name. `vault` is not among them. */
  transports: Record<string, Transport>;
  /** By transport: what the daemon's own configuration says of the fields that a channel leaves out. */
  defaults: Record<string, Fields>;
  /** Told when a channel has been added or changed. */
  onSave(): Promise<void>;
}

const secretOf = (name: string) => ({ kind: "channel", scope: "", name }) as const;

export type Channels = ReturnType<typeof createChannels>;

/** Adds, lists and removes channels. An agent's own comes and goes with the agent. */
export function createChannels({ db, lanes, bus, secrets, identities, transports, defaults, onSave }: ChannelsDeps) {
  async function refuseAgentsOwn(from: Db, name: string, fix: string): Promise<void> {
    if (await findAgent(from, name))
      throw new TandemError("name_taken", `"name" is ${name}, which is an agent's own channel. ${fix}`);
  }

  /** Undefined for a vault channel. `fields` has its secrets too, unless they are `unreadable`. */
  async function setupOf(name: string) {
    const [record] = await addedChannels(db, name);
    const transport = record && transports[record.transport];
    if (!transport) return undefined;
    const { agent: _, ...config } = record.config;
    const sealed = (await secrets.readAll(db, "channel", "")).get(name) ?? "{}";
    const setup = { kind: record.transport, transport, defaults: defaults[record.transport] };
    if (typeof sealed !== "string") return { ...setup, fields: config, unreadable: sealed };
    // Release 0.1.0 sealed a bare token.
    return { ...setup, fields: { ...config, ...(sealed.startsWith("{") ? JSON.parse(sealed) : { token: sealed }) } };
  }

  /** Checks what the owner gave, and says what to store. A field that is left out keeps its value, and null removes it. */
  async function setUp({ name, transport: kind, config: { agent: _, ...given } }: ChannelRecord) {
    const transport = transports[kind];
    if (!transport) {
      // A vault channel stays in its vault, unless another is named.
      const old = (await addedChannels(db, name)).find((record) => record.transport === kind);
      const { agent: _, ...kept } = given.vault ? {} : (old?.config ?? {});
      return { config: { vault: EMBEDDED, ...kept, ...given }, sealed: [], identity: null };
    }
    const config = withPreset(transport, given);
    const old = await setupOf(name).then((setup): Fields => (setup?.kind === kind ? setup.fields : {}));
    const isSecret = (field: string) => transport.fields[field]?.kind === "secret";
    const isNewUrl = ([field, url]: [string, unknown]) =>
      transport.fields[field]?.kind === "url" && transport.config.shape[field].safeParse(url).data !== old[field];
    // A stored secret goes to no server but the one that it was given for.
    const hasMoved = Object.entries(config).some(isNewUrl);
    const kept = Object.entries(old).filter(([field]) => !(hasMoved && isSecret(field)));
    const own = Object.fromEntries(
      Object.entries({ ...Object.fromEntries(kept), ...config }).filter(([, value]) => value !== null),
    );
    const Checked = z.object({ config: transport.config });
    const whole: Fields = parse(Checked, { config: { ...defaults[kind], ...own } }, "The channel").config;
    for (const [field, value] of Object.entries(config))
      if (value && transport.fields[field]?.kind === "channel")
        await requireChannel(db, String(value), `config.${field}`);
    if (Object.keys(config).some(isSecret) || !isDeepStrictEqual(own, old)) await transport.verify?.(whole);
    const stored = Object.entries(whole).filter(([field]) => field in own);
    const { sealed = [], shown = [] } = Object.groupBy(stored, ([field]) => (isSecret(field) ? "sealed" : "shown"));
    const account = transport.identify?.(whole);
    return { config: Object.fromEntries(shown), sealed, identity: account ? `${kind}:${account}` : null };
  }

  /** Ends what the channel did as it was, and has what waited on it look again. */
  async function release(tx: Tx, name: string): Promise<void> {
    await removeSecrets(tx, secretOf(name));
    await saveChannelState(tx, name, { [GAVE_UP.in]: undefined, [GAVE_UP.out]: undefined });
    await lanes.cancel(tx, listenLane(name));
    await makeChatsDue(tx, lanes, name);
    tx.afterCommit(() => bus.publish("channel", name, null));
  }

  return {
    transports: ["vault", ...Object.keys(transports)],
    forms: Object.entries(transports).map(formOf),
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
      const readable = await secrets.read(db, "channel", "");
      const added = await Array.fromAsync(await addedChannels(db), async ({ name, transport, config }) => ({
        name,
        transport,
        vault: config.vault,
        agent: (await routeChannel(db, name))?.agent?.name,
        config: transport === "vault" ? undefined : config,
        hasSecrets: readable.has(name) || undefined,
      }));
      return [...own, ...added];
    },

    /** Adds a channel, or changes the one of that name. `config` is as its transport takes it. */
    async save(channel: ChannelRecord): Promise<void> {
      const { name, transport } = channel;
      const { agent } = channel.config;
      const { config, sealed, identity } = await setUp(channel);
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
        const is_scratch = Number(transports[transport]?.isScratch ?? false);
        const row = { transport, identity, is_scratch, config_json: JSON.stringify({ agent, ...config }) };
        await upsert(tx, "channels", { name }, row);
        await release(tx, name);
        if (sealed.length > 0) await secrets.put(tx, secretOf(name), JSON.stringify(Object.fromEntries(sealed)));
        if (transports[transport] && !is_scratch) await lanes.add(tx, listenLane(name), {});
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

/** A config with the values that its `preset` stands for, where it has none of its own. */
function withPreset({ presets }: Transport, config: Fields): Fields {
  if (!presets) return config;
  const { preset, ...own } = config;
  const Chosen = z.object({ config: z.object({ preset: z.enum(Object.keys(presets)).nullish() }) });
  const name = parse(Chosen, { config: { preset } }, "The channel").config.preset;
  return { ...(name && presets[name]?.config), ...own };
}
