import { renameSync } from "node:fs";
import { rename, rmdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Agent } from "../../core/agent.ts";
import { ignoring, TandemError } from "../../core/errors.ts";
import { removeAgentsFolder } from "../../core/files.ts";
import type { ThreadWork } from "../../core/ports/changes.ts";
import { realHost, realPathOf } from "../../sandbox/host.ts";
import { kindOf } from "../files.ts";
import { inRepository } from "../git/host-git.ts";
import { gitDirOf } from "../git/repository.ts";
import type { WorkspaceDeps } from "../workspace.ts";
import { type Checkout, checkoutName, readCheckout, updateCheckout } from "./checkout.ts";
import { createCheckout } from "./create.ts";

/** Marks the folder of a deleted thread until its last process has ended. */
const DELETED = "deleted";

export type Checkouts = ReturnType<typeof createCheckouts>;

/** The threads' checkouts under `root`, and who is using them. */
export function createCheckouts(deps: WorkspaceDeps, root: () => string) {
  /** By thread, how many sandboxes have one of its checkouts. */
  const users = new Map<string, number>();
  const folderOf = (threadId: string) => join(root(), threadId);

  /** A process could swap a folder for a link while it is being emptied. Nothing is awaited between the check and the move. */
  async function remove(threadId: string, path: string): Promise<boolean> {
    await using scratch = await deps.scripts.scratch();
    if (users.has(threadId)) return false;
    if (kindOf(path) === "folder") renameSync(path, join(scratch.home, "removed"));
    await removeAgentsFolder(scratch.home);
    await rmdir(folderOf(threadId)).catch(ignoring("ENOENT", "ENOTEMPTY"));
    return true;
  }

  async function removeIfDeleted(threadId: string): Promise<void> {
    if (kindOf(join(folderOf(threadId), DELETED)) === "file") await remove(threadId, folderOf(threadId));
  }

  async function all(threadId: string): Promise<Checkout[]> {
    const names = realHost.list(folderOf(threadId)).filter((name) => name !== DELETED);
    const found = await Array.fromAsync(names, (name) => readCheckout(join(folderOf(threadId), name)));
    return found.filter((one) => one !== undefined);
  }

  /** When the owner has moved a repository and given the agent its new path, the thread's checkout follows. */
  async function findMoved(threadId: string, agent: NonNullable<ThreadWork["agent"]>, path: string) {
    const workspace = realPathOf(agent.workspace ?? "");
    const gitDir = gitDirOf(join(workspace, ".git")) ?? "";
    for (const checkout of await all(threadId)) {
      if (checkout.definitionId !== agent.definitionId || kindOf(join(checkout.workspace, ".git")) !== "missing")
        continue;
      const hasBase = await inRepository(deps.tools.git, gitDir)(["cat-file", "-t", checkout.base]).catch(() => "");
      if (!hasBase) continue;
      await rename(checkout.path, path);
      await updateCheckout({ ...checkout, path }, { workspace });
      break;
    }
    return readCheckout(path);
  }

  async function current({ threadId, agent }: ThreadWork, orElse?: (path: string) => Promise<Checkout>) {
    if (agent?.checkout !== "per-thread") return undefined;
    const path = join(folderOf(threadId), checkoutName(agent));
    return deps.inOrder(
      path,
      async () => (await readCheckout(path)) ?? (await findMoved(threadId, agent, path)) ?? orElse?.(path),
    );
  }

  return {
    /** The one that the thread's agent works in, if that has been made. */
    current: (work: ThreadWork) => current(work),
    threads: () => realHost.list(root()),

    /** Also those from when the thread had another agent, or its agent another workspace. */
    all,

    /** The thread's checkout, which is made if there is none. It is not removed before it has been disposed of. */
    async use(threadId: string, agent: Agent): Promise<{ checkout?: Checkout } & AsyncDisposable> {
      await using held = new AsyncDisposableStack();
      users.set(threadId, (users.get(threadId) ?? 0) + 1);
      held.defer(async () => {
        const others = (users.get(threadId) ?? 1) - 1;
        if (others > 0) users.set(threadId, others);
        else users.delete(threadId);
        await removeIfDeleted(threadId);
      });
      const checkout = await current({ threadId, agent }, (path) => createCheckout(deps, path, threadId, agent));
      const used = held.move();
      return { checkout, [Symbol.asyncDispose]: () => used.disposeAsync() };
    },

    async discard(threadId: string, { path }: Checkout): Promise<void> {
      if (!(await remove(threadId, path)))
        throw new TandemError("conflict", "A terminal is open in this thread's checkout. Close it, and discard again.");
    },

    async forget(threadId: string): Promise<void> {
      if (kindOf(folderOf(threadId)) !== "folder") return;
      await writeFile(join(folderOf(threadId), DELETED), "");
      await removeIfDeleted(threadId);
    },

    async recover(): Promise<void> {
      for (const threadId of realHost.list(root())) await removeIfDeleted(threadId);
    },
  };
}
