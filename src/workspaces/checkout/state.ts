import { join } from "node:path";
import { messageOf, TandemError } from "../../core/errors.ts";
import type { Commit } from "../../core/ports/changes.ts";
import { oneLine } from "../../core/text.ts";
import { readText } from "../files.ts";
import { usesSha256 } from "../git/config.ts";
import type { ExchangeDeps } from "../git/exchange.ts";
import { asLines, isAncestor } from "../git/history.ts";
import { asOwner, type Git, inRepository, TANDEM_IDENTITY } from "../git/host-git.ts";
import { readRefs } from "../git/owner-side.ts";
import { LARGE_FILES, receiveLargeFiles } from "../git/pairs.ts";
import { readPosition } from "../git/position.ts";
import { createStore, editsBetween, INSTALLED, inStore, receivePack, splitAtNuls, trimmed } from "../git/store.ts";
import { isObjectId } from "../git/views.ts";
import { agentsGitFolder, type Checkout, gitFolderOf, headOf, repositoryOf, runInCheckout } from "./checkout.ts";

export type CheckoutState = Awaited<ReturnType<typeof readCheckoutState>>;

/**
 * A checkout's work as it is now, committed or not, in a store that lasts until it is disposed of. Nothing reaches the
 * owner's repository before `handOver`.
 */
export async function readCheckoutState(
  deps: ExchangeDeps,
  checkout: Checkout,
  { withLargeFiles = false, mayLock = false } = {},
) {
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
    isSha256: usesSha256(repository.config),
    files: { HEAD: `${ownersHead}\n`, "packed-refs": packedRefs, ...(shallow && { shallow }) },
  });

  async function fromAgent() {
    const env = {
      BASE: checkout.base,
      MAY_LOCK: mayLock ? "yes" : "",
      LARGE_FILES: withLargeFiles ? LARGE_FILES : "",
      INSTALLED: `(^|/)(${INSTALLED.join("|").replaceAll(".", "[.]")})$`,
    };
    const output = await runInCheckout(
      deps,
      scratch,
      { checkout, repository },
      { task: "read", env, inputs: { known } },
    );
    const end = output.indexOf("\n");
    const [head = "", tree = "", conflicts, others, ignored] = output.slice(0, end).split(" ");
    if (!isObjectId(head) || !isObjectId(tree)) throw new Error("its HEAD names no commit");
    await receivePack(git, join(scratch.session, "pack"), [`${head}^{commit}`, `${tree}^{tree}`]);
    const position = readPosition(agentsGitFolder(checkout));
    return {
      ...{ head, tree, position, hasOtherCommits: others !== "0", hasIgnoredFiles: ignored !== "0" },
      isHalfway: conflicts !== "0" || position?.isHalfway === true,
      /** Submodules and other repositories in it, whose edits or commits are nowhere else. */
      innerWork: splitAtNuls(output.slice(end + 1)),
    };
  }
  const { head, tree, ...state } = await fromAgent().catch(async (error) => {
    if (error instanceof TandemError) throw error;
    const isPruned = !(await git(["cat-file", "-t", checkout.base]).catch(() => ""));
    const fix = isPruned
      ? "The commit that it began at is no longer in your repository. Copy what you need, and discard it."
      : "Ask the agent to mend that.";
    throw new TandemError(
      "conflict",
      `Git cannot read this thread's checkout (${messageOf(error)}). ${fix} Its files are in ${checkout.files}.`,
    );
  });
  const base = await chooseBase(git, checkout.base, head, ownersHead);
  const treeOf = (commit: string) => trimmed(git(["rev-parse", `${commit}^{tree}`]));
  const baseTree = await treeOf(base);
  // It changes whenever the files do, or the commits that would come with them.
  const revision = `${head.slice(0, 16)}${tree.slice(0, 16)}`;
  const kept = opened.move();

  /** Makes a commit in the store, in the owner's name if their git has one. */
  async function commitTree(files: string, parents: string[], message: string): Promise<string> {
    const setting = (key: string) => trimmed(asOwner(owner)(["config", key])).catch(() => "");
    const [name, email] = await Promise.all([setting("user.name"), setting("user.email")]);
    const env = Object.fromEntries(
      ["AUTHOR", "COMMITTER"].flatMap((role) => [
        [`GIT_${role}_NAME`, name || TANDEM_IDENTITY.name],
        [`GIT_${role}_EMAIL`, email || TANDEM_IDENTITY.email],
      ]),
    );
    const input = `${message.replaceAll("\0", "").trim()}\n`;
    return trimmed(git(["commit-tree", files, ...parents.flatMap((parent) => ["-p", parent])], { input, env }));
  }

  return {
    ...{ checkout, repository, git, owner, ownersHead, base, baseTree, head, tree, ...state, commitTree, treeOf },
    revision,

    /** The commit that has all the work. What the agent has not committed goes into a new one. */
    async commitAll({ message, revision: reviewed = revision }: Commit): Promise<string> {
      if (reviewed !== revision)
        throw new TandemError(
          "conflict",
          "The thread's changes are no longer those that you reviewed. Look at them again.",
          { revision },
        );
      if (state.isHalfway)
        throw new TandemError(
          "conflict",
          "The agent is in the middle of a merge or rebase. Ask it to finish that first.",
        );
      const edits = await editsBetween(git, baseTree, tree);
      if (edits.length === 0) throw new TandemError("conflict", "This thread has no changes.");
      const inner = edits.find(({ path }) => state.innerWork.includes(path));
      if (inner)
        throw new TandemError(
          "conflict",
          `${oneLine(inner.path, 200)} is a repository of its own, with work that only this checkout has. Ask the agent to push that, or to remove its .git so that its files count as yours.`,
        );
      return tree === (await treeOf(head)) ? head : commitTree(tree, [head], message);
    },

    /** Gives the owner's repository a commit of the store, with all that it needs. No ref of theirs moves. */
    async handOver(commit: string): Promise<void> {
      const name = await trimmed(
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
  const shared = await trimmed(git(["merge-base", ownersHead, head])).catch(() => recorded);
  if (shared === recorded) return recorded;
  // If the owner has since switched to an older branch, the commits between the two are not the thread's.
  const isLater = (await isAncestor(git, recorded, head)) && !(await isAncestor(git, recorded, shared));
  return isLater ? recorded : shared;
}
