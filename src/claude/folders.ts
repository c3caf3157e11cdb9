import { createHash } from "node:crypto";
import { chmod, mkdir, mkdtemp, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Agent } from "../core/agent.ts";
import type { PrivateFolders } from "../core/ports/sandbox.ts";
import { privateFolders } from "../core/ports/sandbox.ts";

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
    nameOf,
    makeTemporary,
    privateWorkspace: (definitionId: string) => join(ownedBy(definitionId), "workspace"),

    async prepare({ definitionId, mounts }: Agent, threadId: string): Promise<PrivateFolders> {
      for (const { hostPath } of mounts) if (dirname(hostPath) === sharedRoot) await makePrivate(hostPath);
      return {
        home: await makePrivate(join(ownedBy(definitionId), "home")),
        workspace: await makePrivate(this.privateWorkspace(definitionId)),
        inbox: await makePrivate(inboxOf(threadId)),
        // Another agent may take over the thread, and must not read what this one's tools gave.
        outputs: await makePrivate(join(outputsOf(threadId), nameOf(definitionId))),
        session: await makeSession(threadId),
      };
    },

    /** Folders for a sandbox that belongs to no agent. They go when disposed of. */
    async scratch(): Promise<PrivateFolders & AsyncDisposable> {
      const base = await makeTemporary();
      const folders = privateFolders((name) => join(base, name));
      for (const folder of Object.values(folders)) await makePrivate(folder);
      return { ...folders, [Symbol.asyncDispose]: () => remove(base) };
    },

    removeSession: ({ session }: PrivateFolders) => remove(session),
    removeThread: async (threadId: string) =>
      void (await Promise.all([inboxOf, outputsOf].map((of) => remove(of(threadId))))),
    /** Clears what a daemon that was killed left behind. */
    sweep: () => remove(sessions),
  };
}
