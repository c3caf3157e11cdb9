import type { Agent } from "../core/agent.ts";
import { describeRename } from "../core/belongings.ts";
import { type ErrorCode, TandemError } from "../core/errors.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { cached } from "../db/cache.ts";
import type { Db } from "../db/database.ts";
import { renameOf } from "./identity/holders.ts";
import { findAgent, listAgents } from "./roster.ts";

/** A channel that is not an agent's own. */
export interface ChannelRecord {
  name: string;
  transport: string;
  config: { agent?: string; vault?: string; [ofItsTransport: string]: unknown };
  identity?: string;
  isScratch?: boolean;
}

/** Who answers a channel, and where. */
export interface Routing {
  /** Absent when nobody answers it. */
  agent?: Agent;
  /** The channel itself, unless the agent may only read it. */
  answerChannel: string;
  /** Its conversations leave no notes, and are gone at the next start. */
  isScratch?: boolean;
}

/** Nothing if there is no such channel. */
export async function routeChannel(db: Db, name: string): Promise<Routing | undefined> {
  const owner = await findAgent(db, name);
  if (owner) return { agent: owner, answerChannel: name };
  const [channel] = await addedChannels(db, name);
  if (!channel) return undefined;
  const agent = channel.config.agent
    ? await findAgent(db, channel.config.agent)
    : (await listAgents(db)).find(({ channels }) => channels.some((listed) => listed.name === name));
  const onlyReads = agent?.channels.some((listed) => listed.name === name && listed.access === "read");
  return { agent, answerChannel: agent && onlyReads ? agent.name : name, isScratch: channel.isScratch };
}

/** `field` is the one that gave the name, where a request has several. */
export async function requireChannel(db: Db, name: string, field?: string): Promise<Routing> {
  const routing = await routeChannel(db, name);
  if (routing) return routing;
  const fix =
    describeRename(await renameOf(db, name)) ??
    "`tandem channel list` shows the names, and `tandem agent list` says why an agent is not in service.";
  const fault = field
    ? `"${field}" is ${name}, but no agent or channel has that name.`
    : `No agent or channel is named ${name}.`;
  throw new TandemError("unknown_channel", `${fault} ${fix}`);
}

/** Whether a channel is assigned to an agent that is no longer in service. */
export async function hasLostAgent(db: Db, name: string): Promise<boolean> {
  const [channel] = await addedChannels(db, name);
  return channel?.config.agent !== undefined && !(await findAgent(db, channel.config.agent));
}

/** An agent's own channel, and the added ones that it answers. */
export async function channelsAnsweredBy(db: Db, { name, definitionId }: Agent): Promise<string[]> {
  const names = [name];
  for (const added of await addedChannels(db))
    if ((await routeChannel(db, added.name))?.agent?.definitionId === definitionId) names.push(added.name);
  return names;
}

/** What an agent may do on a channel. */
export async function channelAccess(db: Db, agent: Agent, name: string): Promise<"read" | "write" | undefined> {
  const listed = agent.channels.find((channel) => channel.name === name);
  return (
    listed?.access ?? ((await routeChannel(db, name))?.agent?.definitionId === agent.definitionId ? "write" : undefined)
  );
}

/** The channels that are not an agent's own. */
export async function addedChannels(db: Db, name?: string): Promise<ChannelRecord[]> {
  const rows = await cached(db, "channels", JSON.stringify({ name }), () =>
    db
      .selectFrom("channels")
      .selectAll()
      .where((row) => row.and({ name }))
      .orderBy("name")
      .execute(),
  );
  return rows.map(({ name, transport, config_json, identity, is_scratch }) => ({
    name,
    transport,
    config: JSON.parse(config_json),
    identity: identity ?? undefined,
    isScratch: is_scratch === 1,
  }));
}

/** The vault that holds a channel's messages and jobs: the one that it names, or else that of its agent's definition. */
export async function vaultOfChannel(db: Db, name: string): Promise<string | undefined> {
  const routing = await routeChannel(db, name);
  if (!routing || routing.agent?.name === name) return routing?.agent?.definedIn;
  const [channel] = await addedChannels(db, name);
  return channel?.transport === "vault" ? channel.config.vault : (routing.agent?.definedIn ?? EMBEDDED);
}

/** Whoever may write to a vault may talk to the channels that are in it, and to no others. */
export async function requireChannelIn(db: Db, vault: string, channel: string, field: string): Promise<void> {
  const definedIn = await vaultOfChannel(db, channel);
  if (definedIn === undefined || definedIn === vault) return;
  throw new TandemError(
    "forbidden",
    `"${field}" is ${channel}, which belongs to another vault. Write the note there, or have the owner add a channel for it in this one.`,
  );
}

/** A vault other than the embedded one. */
function addedVault(db: Db, name: string) {
  const named = (table: "remote_vaults" | "folder_vaults") =>
    db.selectFrom(table).select("defines").where("name", "=", name);
  return named("remote_vaults").unionAll(named("folder_vaults")).executeTakeFirst();
}

export async function requireVault(db: Db, name: string, field: string, code: ErrorCode): Promise<void> {
  if (name === EMBEDDED || (await addedVault(db, name))) return;
  throw new TandemError(code, `"${field}" is ${name}, but no vault has that name. \`tandem vault list\` shows them.`);
}

/** Throws unless a definition note in this vault would become an agent. */
export async function requireDefining(db: Db, name: string): Promise<void> {
  await requireVault(db, name, "vault", "invalid_request");
  if ((await addedVault(db, name))?.defines !== 0) return;
  throw new TandemError(
    "invalid_request",
    `"vault" is ${name}, which carries messages alone. To define agents there, run \`tandem vault add ${name}\`.`,
  );
}
