import type { ExpressionBuilder } from "kysely";
import { TandemError } from "../../core/errors.ts";
import { keyUnder, OPERATOR, type SecretKey } from "../../core/secret.ts";
import type { Db, Schema, Tx } from "../../db/database.ts";
import { recordRevoked } from "../../db/revoked.ts";
import { readSettings, saveSettings } from "../../db/settings.ts";
import { addedChannels } from "../routing.ts";
import { holderById, holderOf } from "./holders.ts";

// What the owner has given to an agent by its name, apart from what notes say: secrets, tokens, clients and channels.

export const isFiledUnder = (name: string) => (row: ExpressionBuilder<Schema, "secrets">) =>
  row.or([row("scope", "=", name), row.and({ kind: "credential", name })]);

/** The variables and MCP tokens under a name, and the credential that has it. `operator` is every agent's. */
async function secretsUnder(db: Db, name: string, where: { for_next_agent?: number }): Promise<SecretKey[]> {
  const rows = await db
    .selectFrom("secrets")
    .select(["kind", "scope", "name"])
    .where(isFiledUnder(name))
    .where((row) => row.and(where))
    .orderBy("name")
    .execute();
  return (rows as SecretKey[]).filter((key) => key.kind !== "credential" || key.name !== OPERATOR);
}

/** The secrets of the agent that holds this name. Those stored since its removal are not among them. */
export const secretsOf = (db: Db, name: string) => secretsUnder(db, name, { for_next_agent: 0 });

/** Gives the secrets that were stored ahead under a name to the agent that has now come into service with it. */
export async function takeWaitingSecrets(tx: Tx, name: string): Promise<void> {
  await tx.updateTable("secrets").set({ for_next_agent: 0 }).where(isFiledUnder(name)).execute();
}

/** Secrets may be stored ahead of an agent. Throws if one that a rename brings along would replace such a one. */
export async function refuseSecretClash(db: Db, definitionId: string, to: string): Promise<void> {
  const from = (await holderById(db, definitionId))?.name;
  if (from === undefined || from === to) return;
  // A removed agent's secrets will be archived.
  const isHeld = (await holderOf(db, to))?.state === "current";
  const there = await secretsUnder(db, to, isHeld ? { for_next_agent: 1 } : {});
  for (const key of await secretsOf(db, from)) {
    const { kind, name } = keyUnder(key, to);
    const isOperators = kind === "credential" && name === OPERATOR;
    if (!isOperators && !there.some((other) => other.kind === kind && other.name === name)) continue;
    const what = kind === "credential" ? "a credential" : `a secret ${name}`;
    throw new TandemError(
      "name_taken",
      `"name" is ${to}, which has ${what}, and so has ${from}. Remove one of the two, or choose another name.`,
    );
  }
}

/** The tokens that are good for this channel alone, tickets and download links among them. */
export async function tokensOf(db: Db, channel: string) {
  const rows = await db.selectFrom("tokens").selectAll().where("principal_json", "like", `%"${channel}"%`).execute();
  return rows.filter(({ principal_json }) => JSON.parse(principal_json).channel === channel);
}

/** How an OAuth record names a channel's endpoint: at the end of a URL or a path, inside a JSON string. */
const endpointOf = (channel: string) => `/mcp/${channel}"`;

/** The OAuth grants, codes, tokens and open requests for a channel. */
export async function oauthRecordsOf(db: Db, channel: string) {
  const rows = await db
    .selectFrom("oauth_records")
    .selectAll()
    .where("kind", "!=", "Client")
    .where("payload_json", "like", `%${endpointOf(channel)}%`)
    .execute();
  return rows.filter(({ payload_json }) => {
    const { resources = {}, resource, aud, params } = JSON.parse(payload_json);
    const endpoints = [Object.keys(resources), resource, aud, params?.resource].flat();
    return endpoints.some((endpoint) => String(endpoint).endsWith(`/mcp/${channel}`));
  });
}

/** Makes a channel's tokens and OAuth clients good for another name. */
export async function moveAccess(tx: Tx, from: string, to: string): Promise<void> {
  for (const { id, principal_json } of await tokensOf(tx, from)) {
    const moved = JSON.stringify({ ...JSON.parse(principal_json), channel: to });
    await tx.updateTable("tokens").set({ principal_json: moved }).where("id", "=", id).execute();
  }
  for (const { kind, id, payload_json } of await oauthRecordsOf(tx, from)) {
    await tx
      .updateTable("oauth_records")
      .set({ payload_json: payload_json.replaceAll(endpointOf(from), endpointOf(to)) })
      .where((row) => row.and({ kind, id }))
      .execute();
  }
}

export async function revokeAccess(tx: Tx, channel: string): Promise<void> {
  for (const { id } of await tokensOf(tx, channel)) {
    await recordRevoked(tx, id);
    await tx.deleteFrom("tokens").where("id", "=", id).execute();
  }
  for (const { kind, id } of await oauthRecordsOf(tx, channel)) {
    if (kind === "Grant") await recordRevoked(tx, id);
    await tx
      .deleteFrom("oauth_records")
      .where((row) => row.and({ kind, id }))
      .execute();
  }
}

/** The added channels that name this agent as the one who answers. */
export async function channelsOf(db: Db, agent: string) {
  return (await addedChannels(db)).filter(({ config }) => config.agent === agent);
}

export async function assignChannel(tx: Tx, channel: string, agent: string): Promise<void> {
  for (const { config } of await addedChannels(tx, channel)) {
    const config_json = JSON.stringify({ ...config, agent });
    await tx.updateTable("channels").set({ config_json }).where("name", "=", channel).execute();
  }
}

/** Has what is sent to an agent's own channel follow it: Tandem's notices, and the answers to other channels' events. */
export async function moveNotices(tx: Tx, from: string, to: string | null): Promise<void> {
  for (const { name, config } of await addedChannels(tx)) {
    if (config.deliverTo !== from) continue;
    const config_json = JSON.stringify({ ...config, deliverTo: to ?? undefined });
    await tx.updateTable("channels").set({ config_json }).where("name", "=", name).execute();
  }
  if ((await readSettings(tx)).noticeChannel === from) await saveSettings(tx, { noticeChannel: to });
}
