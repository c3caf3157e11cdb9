import { type ErrorCode, TandemError } from "../core/errors.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import type { Db } from "../db/database.ts";
import { addedChannels, routeChannel } from "./routing.ts";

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

export async function requireVault(db: Db, name: string, field: string, code: ErrorCode): Promise<void> {
  if (name === EMBEDDED) return;
  if (await db.selectFrom("remote_vaults").select("name").where("name", "=", name).executeTakeFirst()) return;
  throw new TandemError(code, `"${field}" is ${name}, but no vault has that name. \`tandem vault list\` shows them.`);
}

/** Throws unless a definition note in this vault would become an agent. */
export async function requireDefining(db: Db, name: string): Promise<void> {
  await requireVault(db, name, "vault", "invalid_request");
  const row = await db.selectFrom("remote_vaults").select("defines").where("name", "=", name).executeTakeFirst();
  if (row?.defines !== 0) return;
  throw new TandemError(
    "invalid_request",
    `"vault" is ${name}, which carries messages alone. To define agents there, run \`tandem vault add ${name}\`.`,
  );
}
