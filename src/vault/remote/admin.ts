import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import { parse } from "../../core/parse.ts";
import { TAGS } from "../../core/ports/vault.ts";
import { EMBEDDED, VaultDraft, type VaultDraftInput } from "../../core/ports/vaults.ts";
import { type Db, type Row, type Tx, transact } from "../../db/database.ts";
import { removeSecrets, type Secrets } from "../../db/secrets.ts";
import type { Basics } from "../../queue/lanes.ts";
import { namesLane, sendLane } from "../../queue/vault-lanes.ts";
import { dropHistory } from "../history/edits.ts";
import { type Address, type Connections, tokenKey, webhookKey } from "./connections.ts";
import { findHistory, type History } from "./poll.ts";
import { needOf, removeTriggers } from "./provision.ts";
import { countWork, type Health, healthOf, pollLane, remarkLane, type SyncQueue } from "./sync-queue.ts";
import { createRemoteVault, type RemoteVault } from "./vault.ts";

const MAX_VAULTS = 32;

export interface AdminDeps extends Basics<"db" | "lanes"> {
  secrets: Secrets;
  connections: Connections;
  syncQueue: SyncQueue;
  open(name: string): RemoteVault;
  /** The server of a vault that is added by its name alone. */
  defaultUrl?: string;
  /** Where this daemon is. */
  ownUrl?: string;
}

/** Adds, changes and removes remote vaults. */
export function createAdmin({ db, lanes, secrets, connections, syncQueue, open, defaultUrl, ownUrl }: AdminDeps) {
  /** The vault that a draft means: one that is there already, or a new one. One vault must never get two names. */
  async function resolve({ vault, name, url }: VaultDraft): Promise<{ address: Address; old?: Row<"remote_vaults"> }> {
    const rows = await connections.list();
    const isAlias = (one: string) => url === undefined || one === url || [one, url].every(connections.isHubs);
    const named = rows.find((row) => row.name === (name ?? vault));
    const same = rows.find((row) => row.remote_name === vault && isAlias(row.url));
    const old =
      name === undefined
        ? url === undefined
          ? (named ?? same)
          : same
        : named?.remote_name === vault
          ? named
          : undefined;
    if (old) return { old, address: { ...old, url: name === undefined ? old.url : (url ?? old.url) } };

    const address = {
      name: name ?? (vault === EMBEDDED ? `remote-${vault}` : vault),
      url: url ?? defaultUrl ?? "",
      remote_name: vault,
    };
    const twin = rows.find((row) => row.remote_name === vault && row.url === address.url);
    if (twin) throw new TandemError("conflict", `That vault is here already, as ${twin.name}.`);
    const isFolder = await db
      .selectFrom("folder_vaults")
      .select("name")
      .where("name", "=", address.name)
      .executeTakeFirst();
    if (address.name === EMBEDDED || isFolder || rows.some((row) => row.name === address.name)) {
      throw new TandemError("name_taken", `Another vault is named ${address.name}. Give this one a "name" of its own.`);
    }
    if (!address.url)
      throw new TandemError(
        "invalid_request",
        `"url" is required, since there is no hub to ask. For a folder of Markdown, give "folder".`,
      );
    if (address.url.replace("//localhost:", "//127.0.0.1:") === ownUrl) {
      throw new TandemError("invalid_request", `"url" is Tandem's own. Its vault is always there, as ${EMBEDDED}.`);
    }
    if (rows.length >= MAX_VAULTS)
      throw new TandemError("limit_reached", `The limit is ${MAX_VAULTS} remote vaults. Remove one.`);
    return { address };
  }

  /** The vault that a draft means, without storing anything. */
  async function peek(input: VaultDraftInput) {
    const draft = parse(VaultDraft, input, "The vault");
    const { address, old } = await resolve(draft);
    const token = draft.token ?? (old && (await connections.givenToken(old.name)));
    const vault = createRemoteVault({
      db,
      name: address.name,
      access: (verb) => connections.accessTo(address, token, verb),
    });
    return { draft, address, old, vault };
  }

  async function store(
    tx: Tx,
    { draft, address, old }: Awaited<ReturnType<typeof peek>>,
    history: History,
    health: Health,
  ) {
    const { name, url, remote_name } = address;
    const defines = Number(draft.definitions || old?.defines === 1);
    if (old) {
      await tx.updateTable("remote_vaults").set({ url, defines }).where("name", "=", name).execute();
    } else {
      if (await connections.find(name, tx))
        throw new TandemError("name_taken", `The vault ${name} has just been added.`);
      const json = { history_json: JSON.stringify(history), health_json: JSON.stringify(health), parents_json: "[]" };
      await tx
        .insertInto("remote_vaults")
        .values({ name, url, remote_name, defines, ...json })
        .execute();
      await syncQueue.add(tx, { vault: name, look: true, repeats: true });
    }
    // Definitions that were passed over are news again.
    if (defines && !old?.defines) {
      await tx
        .updateTable("remote_notes")
        .set({ version: "" })
        .where((row) => row.and({ vault: name, tag: TAGS.definition }))
        .execute();
    }
    if (draft.token) await secrets.put(tx, tokenKey(name), draft.token);
    if (draft.webhookSecret) await secrets.put(tx, webhookKey(name), draft.webhookSecret);
    for (const lane of [sendLane(name), namesLane(name)]) await lanes.makeDue(tx, lane);
    return syncQueue.add(tx, { vault: name, look: true, afresh: true });
  }

  return {
    peek: async (input: VaultDraftInput) => {
      const { address, old, vault } = await peek(input);
      return { name: address.name, isAttached: old !== undefined, vault };
    },

    /**
     * Adds a vault, or changes the one that is there, and gives its name in Tandem. A vault that is down is added all
     * the same. One that refuses the token, or is not at its address, is not, unless the caller insists.
     */
    async add(input: VaultDraftInput, { insist = false } = {}): Promise<{ name: string; existed: boolean }> {
      const found = await peek(input);
      const now = new Date().toISOString();
      const probe = await findHistory(found.vault.wire).then(
        (history) => ({ history, problem: undefined }),
        (error) => {
          if (!hasCode(error, "vault_unavailable")) throw error;
          if (needOf(error) && !insist)
            throw new TandemError("invalid_request", `${withoutCommand(error)} Nothing was stored.`);
          return { history: { before: now, ids: [] }, problem: messageOf(error) };
        },
      );
      const health: Health = { state: probe.problem ? "down" : "up", since: now, problem: probe.problem };
      const key = await transact(db, (tx) => store(tx, found, probe.history, health));
      if (!probe.problem) await syncQueue.ended(found.address.name, key);
      return { name: found.address.name, existed: found.old !== undefined };
    },

    /** Takes its agents and jobs out of service. Its notes stay there, and its conversations here. */
    async remove(name: string, { force = false } = {}): Promise<boolean> {
      if (name === EMBEDDED)
        throw new TandemError("invalid_request", `${EMBEDDED} is the embedded vault, which always stays.`);
      const row = await connections.find(name);
      if (!row) return false;
      await requireUnused(db, name, force);
      const vault = open(name);
      const { state, triggers } = healthOf(row);
      // A trigger that is left behind only gets a 401.
      if (state === "up" && triggers === "registered") await removeTriggers(vault).catch(() => {});
      const key = await transact(db, async (tx) => {
        await requireUnused(tx, name, force);
        await tx.deleteFrom("remote_vaults").where("name", "=", name).execute();
        for (const secret of [tokenKey(name), webhookKey(name)]) await removeSecrets(tx, secret);
        for (const lane of [pollLane(name), remarkLane(name), sendLane(name)]) await lanes.cancel(tx, lane);
        await vault.cache.clear(tx);
        await dropHistory(tx, name);
        return syncQueue.add(tx, { vault: name });
      });
      await syncQueue.ended(name, key);
      return true;
    },
  };
}

export async function requireUnused(db: Db, name: string, force: boolean): Promise<void> {
  const channels = await db.selectFrom("channels").selectAll().where("transport", "=", "vault").execute();
  const naming = channels
    .filter((channel) => JSON.parse(channel.config_json).vault === name)
    .map((channel) => channel.name);
  if (naming.length > 0) {
    throw new TandemError(
      "conflict",
      `These channels are in the vault ${name}: ${naming.join(", ")}. Remove them first.`,
    );
  }
  const waiting = force ? 0 : await countWork(db, sendLane(name));
  if (waiting > 0) {
    throw new TandemError(
      "conflict",
      `Deliveries to ${name} are still waiting (${waiting}). Let them through, or drop them with force.`,
    );
  }
}

/** The command that mends a stored vault is no help with one that was never stored. */
function withoutCommand(error: unknown): string {
  return messageOf(error).replace(/Give it (one|another) with `.*`/, 'Give it $1 as "token"');
}
