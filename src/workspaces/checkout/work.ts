import { join } from "node:path";
import { messageOf, TandemError } from "../../core/errors.ts";
import type { Commit } from "../../core/ports/changes.ts";
import { readText } from "../files.ts";
import type { ExchangeDeps } from "../git/exchange.ts";
import { asLines, isAncestor } from "../git/history.ts";
import { asOwner, type Git, inRepository } from "../git/host-git.ts";
import { readRefs } from "../git/owner-side.ts";
import { LARGE_FILES, receiveLargeFiles } from "../git/pairs.ts";
import { createStore, inStore, lineOf, receivePack } from "../git/store.ts";
import { isObjectId } from "../git/views.ts";
import { type Checkout, gitFolderOf, headOf, isSha256, repositoryOf, runInCheckout } from "./checkout.ts";

export type Work = Awaited<ReturnType<typeof readWork>>;

/**
 * A checkout's work as it is now, committed or not, in a store that lasts until it is disposed of. Nothing reaches the
 * owner's repository before `handOver`.
 */
export async function readWork(deps: ExchangeDeps, checkout: Checkout, { withLargeFiles = false } = {}) {
  const { tools, scripts } = deps;
  const repository = await repositoryOf(deps, checkout);
  const owner = inRepository(tools.git, repository.gitDir);
  await using opened = new AsyncDisposableStack();
  const [scratch, own] = [opened.use(await scripts.scratch()), opened.use(await scripts.scratch())];
  const [{ refs }, ownersHead] = await Promise.all([readRefs(owner), headOf(owner).catch(() => checkout.base)]);
  const known = asLines([...new Set([ownersHead, ...refs.values()])].map((id) => `^${id}`));

  const git = inStore(tools.git, own.home, gitFolderOf(checkout, repository).objects);
  const packedRefs = asLines([...refs].map(([ref, id]) => `${id} ${ref}`));
  const shallow = readText(join(repository.commonDir, "shallow"));
  await createStore(own.home, {
    isSha256: isSha256(repository),
    files: { HEAD: `${ownersHead}\n`, "packed-refs": packedRefs, ...(shallow && { shallow }) },
  });

  async function fromAgent() {
    const env = { LARGE_FILES: withLargeFiles ? LARGE_FILES : "" };
    const output = await runInCheckout(
      deps,
      scratch,
      { checkout, repository },
      { task: "read", env, inputs: { known } },
    );
    const [head = "", tree = "", conflicts, others] = output.trimEnd().split(" ");
    if (!isObjectId(head) || !isObjectId(tree)) throw new Error("its HEAD names no commit");
    await receivePack(git, join(scratch.session, "pack"), [`${head}^{commit}`, `${tree}^{tree}`]);
    return { head, tree, hasConflicts: conflicts !== "0", hasOtherCommits: others !== "0" };
  }
  const { head, tree, ...state } = await fromAgent().catch((error) => {
    if (error instanceof TandemError) throw error;
    throw new TandemError(
      "conflict",
      `Git cannot read this thread's checkout (${messageOf(error)}). Ask the agent to mend that. Its files are in ${checkout.files}.`,
    );
  });
  const base = await chooseBase(git, checkout.base, head, ownersHead);
  const treeOf = (commit: string) => lineOf(git(["rev-parse", `${commit}^{tree}`]));
  const baseTree = await treeOf(base);
  // It changes whenever the files do, or the commits that would come with them.
  const revision = `${head.slice(0, 16)}${tree.slice(0, 16)}`;
  const kept = opened.move();

  /** Makes a commit in the store, in the owner's name if their git has one. */
  async function commitTree(files: string, parents: string[], message: string): Promise<string> {
    const setting = (key: string) => lineOf(asOwner(owner)(["config", key])).catch(() => "");
    const [name, email] = await Promise.all([setting("user.name"), setting("user.email")]);
    const env = Object.fromEntries(
      ["AUTHOR", "COMMITTER"].flatMap((role) => [
        [`GIT_${role}_NAME`, name || "Tandem"],
        [`GIT_${role}_EMAIL`, email || "agent@tandem.invalid"],
      ]),
    );
    const input = `${message.replaceAll("\0", "").trim()}\n`;
    return lineOf(git(["commit-tree", files, ...parents.flatMap((parent) => ["-p", parent])], { input, env }));
  }

  return {
    ...{ checkout, repository, git, owner, ownersHead, base, baseTree, tree, ...state, commitTree, treeOf },
    revision,

    /** The commit that has all the work. What the agent has not committed goes into a new one. */
    async commitAll({ message, revision: reviewed = revision }: Commit): Promise<string> {
      if (reviewed !== revision)
        throw new TandemError(
          "conflict",
          "The thread's changes are no longer those that you reviewed. Look at them again.",
          { revision },
        );
      if (state.hasConflicts)
        throw new TandemError(
          "conflict",
          "The agent is in the middle of a merge that has conflicts. Ask it to finish that first.",
        );
      if (tree === baseTree) throw new TandemError("conflict", "This thread has no changes.");
      return tree === (await treeOf(head)) ? head : commitTree(tree, [head], message);
    },

    /** Gives the owner's repository a commit of the store, with all that it needs. No ref of theirs moves. */
    async handOver(commit: string): Promise<void> {
      const name = await lineOf(
        git(["pack-objects", "--revs", "--local", "-q", join(own.outputs, "new")], { input: `${commit}\n${known}` }),
      );
      await receivePack(owner, join(own.outputs, `new-${name}.pack`), [commit]);
      await receiveLargeFiles(join(scratch.session, "large-files"), repository.commonDir);
    },

    /** Puts the agent's branch on the result of `commitAll`, and then forward to a commit of the owner's, if given. */
    async advance(commit: string, newBase = ""): Promise<void> {
      await using empty = await scripts.scratch();
      const inputs = { commit: commit === head ? "" : await git(["cat-file", "commit", commit]) };
      await runInCheckout(
        deps,
        empty,
        { checkout, repository },
        { task: "advance", env: { SEEN_HEAD: head, NEW_BASE: newBase }, inputs },
      );
    },

    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  };
}

/** Where the thread's own work begins. That moves on when the agent merges the owner's branch or rebases on it. */
async function chooseBase(git: Git, recorded: string, head: string, ownersHead: string): Promise<string> {
  const shared = await lineOf(git(["merge-base", ownersHead, head])).catch(() => recorded);
  if (shared === recorded) return recorded;
  // So it is when the owner has since switched to an older branch.
  const isLater = (await isAncestor(git, recorded, head)) && !(await isAncestor(git, recorded, shared));
  return isLater ? recorded : shared;
}
