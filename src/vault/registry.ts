import { TandemError } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import type { Vault } from "../core/ports/vault.ts";
import { type ChangeReader, EMBEDDED, parseNoteKey, type VaultStatus, type Vaults } from "../core/ports/vaults.ts";
import type { Row } from "../db/database.ts";
import { sendLane } from "../queue/vault-lanes.ts";
import { createFolderVaults, type FoldersDeps } from "./folder/folders.ts";
import { withHistory } from "./history/remote.ts";
import { type AdminDeps, createAdmin, requireUnused } from "./remote/admin.ts";
import { type CatchUpDeps, createCatchUp } from "./remote/catch-up.ts";
import { type ConnectionsDeps, createConnections, isLoopback } from "./remote/connections.ts";
import { type Webhook, webhookUrl } from "./remote/provision.ts";
import { countWork, createSyncQueue, healthOf } from "./remote/sync-queue.ts";
import { createRemoteVault, type RemoteVault } from "./remote/vault.ts";

export interface RegistryDeps
  extends ConnectionsDeps,
    FoldersDeps,
    Pick<CatchUpDeps, "lanes" | "bus" | "log" | "pollMs">,
    Pick<AdminDeps, "defaultUrl" | "ownUrl"> {
  embedded: Vault;
  /** Resolves once every note in the embedded vault has been taken in. */
  caughtUp(): Promise<void>;
  publicUrl?: URL;
}

export type VaultRegistry = ReturnType<typeof createVaults>;

/** The embedded vault, the folders and the remote ones. */
export function createVaults(deps: RegistryDeps) {
  const { db, log, embedded, ownUrl, publicUrl } = deps;
  const stopping = new AbortController();
  const connections = createConnections(deps);
  const syncQueue = createSyncQueue({ ...deps, signal: stopping.signal });
  const folders = createFolderVaults(deps);
  const admin = createAdmin({ ...deps, connections, syncQueue, open });
  const clients = new Map<string, RemoteVault>();

  function open(name: string): RemoteVault {
    const known = clients.get(name);
    if (known) return known;
    const vault = createRemoteVault({
      db,
      name,
      signal: stopping.signal,
      access: (verb) => connections.access(name, verb),
    });
    vault.watch(() =>
      syncQueue
        .hint({ vault: name })
        .catch((err) => log.warn({ err, vault: name }, "a change waits for the next poll")),
    );
    clients.set(name, vault);
    return vault;
  }

  /** Nothing if the vault is on another machine and Tandem has no public address. */
  async function webhookFor({ name, url }: Row<"remote_vaults">): Promise<Webhook | undefined> {
    const base = isLoopback(url) && ownUrl ? `${ownUrl}/` : publicUrl?.href;
    return base === undefined ? undefined : { base, secret: await connections.webhookSecret(name) };
  }

  async function statusOf(row: Row<"remote_vaults">): Promise<VaultStatus> {
    const given = (await connections.givenToken(row.name)) !== undefined;
    const failing = await countWork(db, sendLane(row.name), { setAside: true });
    return {
      vault: row.name,
      url: row.url,
      remoteName: row.remote_name,
      tokenPresent: given || connections.isHubs(row.url),
      token: given ? "given" : connections.isHubs(row.url) ? "hub" : undefined,
      definitions: row.defines === 1,
      waiting: await countWork(db, sendLane(row.name)),
      ...healthOf(row),
      ...(failing > 0 && {
        warning: `The vault ${row.name} keeps failing on notes that Tandem writes (${failing}). Look at its log.`,
      }),
    };
  }

  const remotes = async () => Array.fromAsync(await connections.list(), statusOf);

  const local = (name: string) => (name === EMBEDDED ? embedded : folders.find(name));

  /** A vault for an agent or another caller. Unlike Tandem's own writes, theirs to a remote one go into the history. */
  const forCaller = (name: string) => local(name) ?? withHistory(db, open(name));

  const port: Vaults = {
    get: (name) => local(name) ?? open(name),

    remark(key, metadata) {
      const { vault, id } = parseNoteKey(key);
      return local(vault)?.annotate(id, metadata) ?? syncQueue.remark(vault, id, metadata);
    },

    async caughtUp(name) {
      if (name === EMBEDDED) return deps.caughtUp();
      if (folders.find(name)) return folders.caughtUp(name);
      if (await syncQueue.run({ vault: name })) return;
      throw new TandemError(
        "vault_unavailable",
        `The note is written, but the vault ${name} is slow. It will apply shortly.`,
      );
    },
  };

  return {
    ...port,
    ...admin,
    folders,
    forCaller,

    async remove(name: string, { force = false } = {}): Promise<boolean> {
      if (!folders.find(name)) return admin.remove(name, { force });
      await requireUnused(db, name, force);
      await folders.remove(name);
      return true;
    },

    /** As `forCaller`, but throws at once if there is no such vault. */
    async require(name: string): Promise<Vault> {
      if (!local(name)) await connections.require(name);
      return forCaller(name);
    },

    holdersOf: connections.holdersOf,
    status: async (name: string) => (await folders.status(name)) ?? statusOf(await connections.require(name)),
    worker: (...readers: ChangeReader[]) =>
      createCatchUp({ ...deps, connections, syncQueue, open, webhookFor }, readers),
    /** Has each vault looked at now: notes may have been written meanwhile, and this daemon's address may be new. */
    async resume(): Promise<void> {
      for (const { name } of await connections.list()) await syncQueue.hint({ vault: name, look: true });
    },
    /** Breaks off all requests, so that a vault that hangs does not keep the daemon from stopping. */
    close: () => stopping.abort(),

    /** Every vault, without the counting that its status takes. */
    async names(): Promise<Pick<VaultStatus, "vault" | "remoteName">[]> {
      const remote = (await connections.list()).map(({ name, remote_name }) => ({
        vault: name,
        remoteName: remote_name,
      }));
      return [...[EMBEDDED, ...folders.names()].map((vault) => ({ vault })), ...remote];
    },

    async list(): Promise<VaultStatus[]> {
      const waiting = await countWork(db, sendLane(EMBEDDED));
      const url = publicUrl?.href.slice(0, -1) ?? ownUrl ?? "";
      return [
        { vault: EMBEDDED, url, tokenPresent: true, definitions: true, state: "up", waiting },
        ...(await folders.list()),
        ...(await remotes()),
      ];
    },

    /** For a vault whose triggers are set in a file: it sends no bearer, so the secret is in the URL. */
    async webhookUrl(name: string): Promise<string> {
      const webhook = await webhookFor(await connections.require(name));
      if (webhook) return `${webhookUrl(webhook.base, "inbound")}?secret=${encodeURIComponent(webhook.secret)}`;
      throw new TandemError(
        "invalid_request",
        `The vault ${name} is on another machine. Set TANDEM_PUBLIC_URL to where it can reach Tandem.`,
      );
    },

    /** Has these vaults looked at now, for a note that a webhook has named. Gives the way to wait for that. */
    async hint(
      names: string[],
      noteId: string,
      { isTrigger }: { isTrigger: boolean },
    ): Promise<() => Promise<unknown>> {
      const unheard = (await connections.list()).filter(
        (row) => isTrigger && !row.heard_at && names.includes(row.name),
      );
      for (const { name } of unheard) {
        await db
          .updateTable("remote_vaults")
          .set({ heard_at: new Date().toISOString() })
          .where("name", "=", name)
          .execute();
      }
      const remote = names.filter((name) => !local(name));
      const hints = await Array.fromAsync(remote, async (vault) => ({
        vault,
        key: await syncQueue.hint({ vault, look: true, hint: noteId }),
      }));
      return () => Promise.all(hints.map(({ vault, key }) => key && syncQueue.ended(vault, key)));
    },

    async findings(): Promise<Finding[]> {
      return [...(await folders.list()), ...(await remotes())].map(
        ({ vault, url, folder, state, problem, warning, waiting }) => ({
          check: `vault ${vault}`,
          status: state === "down" ? "fail" : warning ? "warn" : "ok",
          detail: [
            problem ?? warning ?? (folder ? `It is the folder ${folder}.` : `It answers at ${url}.`),
            waiting > 0 && `Deliveries waiting: ${waiting}.`,
          ]
            .filter(Boolean)
            .join(" "),
        }),
      );
    },
  };
}
