import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { hasCode, messageOf } from "../core/errors.ts";
import { removeAgentsFolder } from "../core/files.ts";
import { createKeyedQueue } from "../core/keyed-queue.ts";
import type { Log } from "../core/log.ts";
import type { FolderCopies } from "../core/ports/agent-folders.ts";
import type { Cluster } from "../core/ports/cluster.ts";
import type { Remark, Workspace, WorkspaceRequest, Workspaces } from "../core/ports/workspace.ts";
import { asCode, localTime } from "../core/text.ts";
import type { Db } from "../db/database.ts";
import { retryWhile } from "../db/scoped-writes.ts";
import { queueNotice } from "../workspaces/notices.ts";
import { LIMIT } from "./disk.ts";
import { downloadFolder } from "./download-folder.ts";
import { ALL, noticesOf, PARTS, type Part } from "./parts.ts";
import { clearStored, type Head, isMarkedDeleted, listStored, listTooLarge, markDeleted, readHeads } from "./store.ts";
import { type Synced, syncPart } from "./sync-part.ts";

/** How much of a long turn, of background work or of a terminal's can be lost with a node. */
const WHILE_BUSY_MS = 30_000;

/** A node that was frozen or cut off has not heard that someone was deleted, so it looks this often. */
const ERASE_EVERY_MS = 30_000;

/** A restart of the database is waited out, so that it neither has a turn run on old files nor troubles anyone. */
const OUTAGE_MS = 10_000;

const TOO_LARGE = `more than ${LIMIT.bytes / 2 ** 20} MB or ${LIMIT.entries.toLocaleString("en")} files`;

interface FolderSyncDeps {
  db: Db;
  log: Log;
  cluster: Cluster;
  folders: {
    /** Holds this node's private folders. A folder's id is its path from there. */
    agentsRoot: string;
    nameOf(definitionId: string): string;
    privateIds(): Promise<{ agents: string[]; people: string[] }>;
  };
}

interface SyncOptions {
  parts?: Part[];
  /** Looks at a part's files only if another node has changed it, so that it mostly costs one query. */
  onlyIfBehind?: boolean;
  tell?: (notice: string) => void;
}

/**
 * Keeps the agents' private folders in step with their copies in the database, so that a thread finds its files on any
 * node. A node downloads changes before a turn, and uploads its own before the turn is committed.
 */
export function createPrivateFolderSync({ db, log, cluster, folders }: FolderSyncDeps) {
  const { agentsRoot } = folders;
  /** By folder and part, the last sync since this node started. Absent after one that has failed. */
  const latest = new Map<string, Synced>();
  const { inOrder, drained } = createKeyedQueue();
  const idOf = (home: string) => relative(agentsRoot, dirname(home));

  function isInStep(id: string, part: Part, head?: Head): boolean {
    const last = latest.get(`${id}:${part}`);
    if (!last || last.isBehind || !existsSync(join(agentsRoot, id, PARTS[part].root))) return false;
    return head ? last.origin === head.origin && last.version === head.version : last.version === 0;
  }

  function sync(id: string, { parts = ALL, onlyIfBehind, tell }: SyncOptions = {}): Promise<void> {
    const folder = join(agentsRoot, id);
    const say = tell ?? ((notice: string) => queueNotice(folder, notice));
    return inOrder(id, async () => {
      const heads = await readHeads(db, id);
      for (const part of parts) {
        const head = heads.get(part);
        if (onlyIfBehind && isInStep(id, part, head)) continue;
        if (!head && !existsSync(folder)) continue;
        latest.delete(`${id}:${part}`);
        const synced = await syncPart(db, {
          ...PARTS[part],
          id: { folder: id, part },
          folder,
          node: cluster.self.name,
        });
        latest.set(`${id}:${part}`, synced);
        noticesOf(PARTS[part].label, synced).forEach(say);
      }
    });
  }

  /** What is missing here, or is here alone. */
  function remarksOn(id: string): Remark[] {
    const isKnown = ([node]: Head["tooLargeOn"][number]) => cluster.members().some(({ name }) => name === node);
    return ALL.flatMap((part) =>
      (latest.get(`${id}:${part}`)?.tooLargeOn ?? []).filter(isKnown).map(([node, since]) => {
        const subject = `The agent's ${PARTS[part].label} has ${TOO_LARGE} on the node ${node}`;
        const text =
          node === cluster.self.name
            ? `${subject}, so it no longer follows threads to other nodes, nor gets their changes. Make it smaller, or pin the agent with "worker".`
            : `${subject}, so what has changed there since ${localTime(new Date(since))} is not on ${cluster.self.name}, where this thread runs now.`;
        return { text, key: `too-large:${part}:${since}:${node === cluster.self.name}` };
      }),
    );
  }

  async function open(workspaces: Workspaces, request: WorkspaceRequest): Promise<Workspace> {
    const id = idOf(request.folders.home);
    const remarked = new Set<string>();
    let fault: Remark | undefined;
    let isBusy = () => false;
    let isInTurn = true;
    let isEnding = false;
    /** Whether anything that the agent has started may still write, whatever the turns do. */
    let hasUsedTools = false;

    async function syncNow(onlyIfBehind: boolean): Promise<void> {
      const giveUpAt = performance.now() + OUTAGE_MS;
      try {
        await retryWhile(
          (error) => hasCode(error, "database_unavailable") && !isEnding && performance.now() < giveUpAt,
          () => sync(id, { onlyIfBehind, tell: request.listener?.() }),
        );
        fault = undefined;
      } catch (err) {
        log.warn({ err, folder: id }, "a private folder is not in step with its copy");
        const text = `The agent's private files on the node ${cluster.self.name} could not be brought into step with the other nodes' (${asCode(messageOf(err))}). Tandem tries again at the next turn.`;
        fault ??= { text, key: `not-in-step:${Date.now()}` };
      }
    }
    const remarks = () => [...remarksOn(id), ...(fault ? [fault] : [])];

    async function syncAndReport(): Promise<void> {
      await syncNow(false);
      for (const { text, key } of remarks()) request.listener?.()?.(text, key);
    }

    await syncNow(true);
    const workspace = await workspaces.open(request);
    let wasBusy = false;
    const timer = setInterval(() => {
      const [before, now] = [wasBusy, isInTurn || isBusy()];
      wasBusy = now;
      if (before || now) void syncAndReport();
    }, WHILE_BUSY_MS).unref();

    return {
      ...workspace,
      takeRemarks: () => remarks().filter(({ key }) => !remarked.has(key) && remarked.add(key)),

      watch(sandbox, isAtWork) {
        isBusy = isAtWork;
        workspace.watch(sandbox, isAtWork);
      },

      async beginTurn() {
        isInTurn = true;
        await syncNow(true);
        return workspace.beginTurn();
      },

      async endTurn(turn) {
        await workspace.endTurn(turn);
        if (turn.usedTools || wasBusy || fault) await syncAndReport();
        [isInTurn, wasBusy] = [false, isBusy()];
        hasUsedTools ||= turn.usedTools;
      },

      async [Symbol.asyncDispose]() {
        isEnding = true;
        clearInterval(timer);
        await workspace[Symbol.asyncDispose]();
        if (isInTurn || hasUsedTools) await syncAndReport();
      },
    };
  }

  /** Someone who is merely unknown keeps their folder, since the database may be a wrong one, or from an early backup. */
  async function eraseIfDeleted(id: string, audience: string): Promise<void> {
    if (!(await isMarkedDeleted(db, audience))) return;
    await inOrder(id, async () => {
      await clearStored(db, id);
      await removeAgentsFolder(join(agentsRoot, id));
    });
  }

  async function syncAll(matches: (id: string, isKnown: boolean) => boolean, signal?: AbortSignal): Promise<void> {
    const people = new Set((await db.selectFrom("people").select("id").execute()).map(({ id }) => id));
    for (const id of Object.values(await folders.privateIds()).flat()) {
      const [, , audience] = id.split("/");
      const isKnown = audience === undefined || people.has(audience);
      if (signal?.aborted) return;
      if (!matches(id, isKnown)) continue;
      const work = isKnown ? sync(id) : eraseIfDeleted(id, audience);
      await work.catch((err) => log.warn({ err, folder: id }, "a private folder is not in step with its copy"));
    }
  }

  const copies: FolderCopies = {
    syncMemory: (home) => sync(idOf(home), { parts: ["memory"] }),
    syncAgent: (definitionId) => syncAll((id) => id.split("/")[0] === folders.nameOf(definitionId)),
    list: () => listStored(db),
    fetch: (id) => inOrder(id, () => downloadFolder(db, agentsRoot, id, cluster.self.name)),
    tooLarge: () => listTooLarge(db),
    clear: (id) => inOrder(id, () => clearStored(db, id)),
    markDeleted: (audience) => markDeleted(db, audience),
  };

  const stopping = new AbortController();
  let starting: Promise<void> | undefined;
  let erasing: NodeJS.Timeout | undefined;
  const warn = (err: unknown) => log.warn({ err }, "the private folders are not in step with their copies");

  return {
    copies,

    /** The same workspaces, whose private folders follow their threads. */
    following: (workspaces: Workspaces): Workspaces => ({
      ...workspaces,
      open: (request) => open(workspaces, request),
    }),

    /** Uploads what a crash has left here, and downloads what was changed or erased meanwhile. Turns do not wait for it. */
    start(): void {
      starting = syncAll(() => true, stopping.signal).catch(warn);
      erasing = setInterval(
        () => syncAll((_, isKnown) => !isKnown, stopping.signal).catch(warn),
        ERASE_EVERY_MS,
      ).unref();
    },

    async stop(): Promise<void> {
      stopping.abort();
      clearInterval(erasing);
      await Promise.all([starting, drained()]);
    },
  };
}
