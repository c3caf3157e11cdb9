import { createHash } from "node:crypto";
import { accessSync, constants, existsSync, renameSync } from "node:fs";
import { chmod, lstat, mkdir, mkdtemp, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { Agent } from "../core/agent.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { hasCode, TandemError } from "../core/errors.ts";
import { entriesOf, removeAgentsFolder, unlessGone } from "../core/files.ts";
import type { FolderStore, StoredFolder } from "../core/ports/agent-folders.ts";
import { isWithin, type PrivateFolders, privateFolders } from "../core/ports/sandbox.ts";
import type { TurnRunner } from "../core/ports/turn.ts";

const IN_USE = "The agent is at work in that folder. Stop it or wait for its turn to end, and close its terminals.";

/** Holds a folder for each audience but the owner, beside the owner's home and workspace. */
const PEOPLE = "people";

export type Folders = ReturnType<typeof createFolders>;

/** The folders that Tandem keeps for sandboxes, under `root`. No agent can write to any of their parents. */
export function createFolders(root: string) {
  const sessions = join(root, "sessions");
  const sharedRoot = join(root, "shared");
  const agentsRoot = join(root, "agents");
  const inboxOf = (threadId: string) => join(root, "inbox", threadId);
  const outputsOf = (threadId: string) => join(root, "outputs", threadId);
  const remove = (path: string) => rm(path, { recursive: true, force: true });

  // Whoever writes a note can choose its id, so the id itself is no safe name for a folder.
  const nameOf = (definitionId: string) => createHash("sha256").update(definitionId).digest("hex").slice(0, 24);
  const ownedBy = (definitionId: string) => join(agentsRoot, nameOf(definitionId));
  const baseOf = ({ definitionId, shared }: Pick<Agent, "definitionId" | "shared">, audience: string) =>
    shared || audience === FIRST_OWNER ? ownedBy(definitionId) : join(ownedBy(definitionId), PEOPLE, audience);
  /** The lasting folders that an agent has for an audience. */
  function ownOf(...whose: Parameters<typeof baseOf>): Pick<PrivateFolders, "home" | "workspace"> {
    return { home: join(baseOf(...whose), "home"), workspace: join(baseOf(...whose), "workspace") };
  }
  const homeOf: typeof baseOf = (agent, audience) => ownOf(agent, audience).home;

  const foldersIn = async (id: string) =>
    (await entriesOf(join(agentsRoot, id))).filter((entry) => entry.isDirectory()).map(({ name }) => join(id, name));

  /** The private folders on this machine, each as its path from `agentsRoot`. */
  async function privateIds(): Promise<{ agents: string[]; people: string[] }> {
    const agents = await foldersIn("");
    return { agents, people: (await Array.fromAsync(agents, (id) => foldersIn(join(id, PEOPLE)))).flat() };
  }

  async function makePrivate(path: string): Promise<string> {
    await mkdir(path, { recursive: true, mode: 0o700 });
    await chmod(path, 0o700);
    return path;
  }

  /**
   * An empty folder, at the same path for each of a thread's processes, since its transcript names files there and
   * sandbox-runtime shows a folder where it is. Only a second process beside the first gets another.
   */
  async function makeSession(threadId: string): Promise<string> {
    const usual = join(await makePrivate(sessions), threadId);
    return mkdir(usual, { mode: 0o700 }).then(
      () => usual,
      () => mkdtemp(`${sessions}/`),
    );
  }

  /** An empty folder. What a crash leaves in it is swept at the next start. */
  const makeTemporary = async () => mkdtemp(`${await makePrivate(sessions)}/`);

  return {
    sharedRoot,
    agentsRoot,
    inboxRoot: inboxOf(""),
    sessionOf: (threadId: string) => join(sessions, threadId),
    nameOf,
    makeTemporary,

    /** A process that is running would answer all the same, and its session would lack that turn. */
    requireWritable(): void {
      for (const folder of [root, sessions]) if (existsSync(folder)) accessSync(folder, constants.W_OK);
    },

    /** What to tell of an error that shows one of these folders to be read-only. */
    whyReadOnly(error: unknown): string | undefined {
      const { path = "", code } = Object(error) as NodeJS.ErrnoException;
      if (!hasCode(error, "EROFS", "EACCES", "EPERM") || !isWithin(path, root)) return undefined;
      return `Tandem's state folder cannot be written (${code} at ${path}). Make it writable.`;
    },

    homeOf,
    ownOf,
    privateIds,
    privateWorkspace: (definitionId: string) => join(ownedBy(definitionId), "workspace"),

    async prepare(agent: Agent, threadId: string, audience: string): Promise<PrivateFolders> {
      const { definitionId, mounts } = agent;
      for (const { hostPath } of mounts) if (dirname(hostPath) === sharedRoot) await makePrivate(hostPath);
      const session = await makeSession(threadId);
      return {
        home: await makePrivate(homeOf(agent, audience)),
        workspace: await makePrivate(ownOf(agent, audience).workspace),
        inbox: await makePrivate(inboxOf(threadId)),
        // Another agent may take over the thread, and must not read what this one's tools gave.
        outputs: await makePrivate(join(outputsOf(threadId), nameOf(definitionId))),
        session,
        loaded: await makePrivate(`${session}.loaded`),
      };
    },

    /** Folders for a sandbox that belongs to no agent. They go when disposed of. */
    async scratch(): Promise<PrivateFolders & AsyncDisposable> {
      const base = await makeTemporary();
      const folders = privateFolders((name) => join(base, name));
      for (const folder of Object.values(folders)) await makePrivate(folder);
      return { ...folders, [Symbol.asyncDispose]: () => remove(base) };
    },

    // The session folder goes last, since whoever makes it anew takes the other too.
    removeSession: ({ session, loaded }: PrivateFolders) => remove(loaded).then(() => remove(session)),
    removeThread: async (threadId: string) =>
      void (await Promise.all([inboxOf, outputsOf].map((of) => remove(of(threadId))))),
    /** Clears what a daemon that was killed left behind. */
    sweep: () => remove(sessions),
  };
}

export interface FolderStoreDeps {
  folders: Pick<Folders, "agentsRoot" | "nameOf" | "privateIds" | "makeTemporary">;
  runner: Pick<TurnRunner, "processes" | "retire">;
  /** The terminals and the jobs' commands on this machine. */
  sideSandboxes(): { agent: Agent; audience: string }[];
}

export function createFolderStore({ folders, runner, sideSandboxes }: FolderStoreDeps): FolderStore {
  const { agentsRoot, nameOf: idOf } = folders;

  async function describe(id: string): Promise<StoredFolder> {
    const path = join(agentsRoot, id);
    return { id, path, bytes: await sizeOf(path), hasGit: (await entriesOf(join(path, "git"))).length > 0 };
  }

  /** The processes and terminals that may be at work in a folder. */
  function usersOf(id: string) {
    const [agentId, , audience] = id.split("/");
    const hasIt = (one: { agent: Agent; audience: string }) =>
      idOf(one.agent.definitionId) === agentId && one.audience === (audience ?? one.audience);
    const processes = runner.processes().filter(hasIt);
    return { processes, isInUse: processes.length > 0 || sideSandboxes().some(hasIt) };
  }

  return {
    idOf,

    async list(audience) {
      const { agents, people } = await folders.privateIds();
      const ids = audience ? people.filter((id) => basename(id) === audience) : agents;
      return Array.fromAsync(ids, describe);
    },

    async remove(id) {
      if (
        !Object.values(await folders.privateIds())
          .flat()
          .includes(id)
      )
        return [];
      const folder = await describe(id);
      await Promise.all(usersOf(id).processes.map(({ threadId }) => runner.retire({ threadId })));
      const aside = await folders.makeTemporary();
      try {
        // A process could swap a folder for a link while it is being emptied, and so have the owner's files removed.
        // Nothing is awaited between the check and the move, so none can start in between.
        if (usersOf(id).isInUse) throw new TandemError("conflict", IN_USE);
        renameSync(folder.path, join(aside, basename(id)));
      } finally {
        await removeAgentsFolder(aside);
      }
      return [folder];
    },
  };
}

/** Links are not followed. */
async function sizeOf(folder: string): Promise<number> {
  const entries = await entriesOf(folder);
  const files = entries.filter((entry) => entry.isFile());
  const stats = await Promise.all(files.map(({ name }) => lstat(join(folder, name)).catch(unlessGone)));
  let bytes = stats.reduce((sum, stat) => sum + (stat?.size ?? 0), 0);
  for (const entry of entries) if (entry.isDirectory()) bytes += await sizeOf(join(folder, entry.name));
  return bytes;
}
