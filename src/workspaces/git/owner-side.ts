import { cp, mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../core/errors.ts";
import type { Baseline } from "../baseline.ts";
import { kindOf, readText } from "../files.ts";
import { emptyTree, historyOf } from "./history.ts";
import { type Git, inRepository } from "./host-git.ts";
import { isHalfway } from "./position.ts";
import type { Repository } from "./repository.ts";
import { receivePack } from "./store.ts";
import {
  BRANCHES,
  isObjectId,
  parseRefs,
  REF_FORMAT,
  REMOTES,
  type RefChange,
  TAGS,
  transactionsFor,
  type View,
} from "./views.ts";

/** A shell prompt's `git status` holds the index for a moment. */
const LOCK = { tries: 10, waitMs: 100 };

export const readRefs = async (git: Git) =>
  parseRefs(await git(["for-each-ref", `--format=${REF_FORMAT}`, BRANCHES, TAGS, REMOTES]));

export type OwnerSide = ReturnType<typeof ownerSide>;

/** All that Tandem does in one of the owner's repositories. `scratch` is an empty folder. */
export function ownerSide(hostGit: Git, repository: Repository, scratch: string) {
  const { gitDir, workTree, isBare } = repository;
  const git = inRepository(hostGit, gitDir);
  const indexCopy = join(scratch, "index");
  const line = async (...args: Parameters<Git>) => (await git(...args)).trimEnd();

  /** With no files to look at, git has no reason to run a filter. */
  async function withoutFiles(): Promise<string> {
    await mkdir(join(scratch, "empty"), { recursive: true });
    return `--work-tree=${join(scratch, "empty")}`;
  }

  /** Works on a copy, which takes no lock of the owner's and can be handed to the agent. */
  async function readIndex(): Promise<string | undefined> {
    if (!workTree) return undefined;
    const [index, env] = [join(gitDir, "index"), { GIT_INDEX_FILE: indexCopy }];
    if (kindOf(index) === "file") await cp(index, indexCopy, { preserveTimestamps: true });
    if ((await readdir(gitDir)).some((name) => name.startsWith("sharedindex.")))
      await git([await withoutFiles(), "update-index", "--no-split-index"], { env });
    return line([await withoutFiles(), "write-tree"], { env }).catch(() => undefined);
  }

  return {
    indexCopy,
    readIndex,

    async read(): Promise<View & { symbolic: Map<string, string> }> {
      const [{ refs, symbolic, checkedOut: elsewhere }, head, tree] = await Promise.all([
        readRefs(git),
        line(["symbolic-ref", "-q", "HEAD"]).catch(() => line(["rev-parse", "--verify", "HEAD"])),
        readIndex(),
      ]);

      if (workTree || isBare) elsewhere.delete(head);
      const rebased = readText(join(gitDir, "rebase-merge/head-name"))?.trim();
      if (rebased) elsewhere.add(rebased);
      return { refs, symbolic, head, tree, elsewhere, isHalfway: isHalfway(gitDir) || Boolean(workTree && !tree) };
    },

    receive: (pack: string, tips: string[]) => receivePack(git, pack, tips),

    /** Where the history of a shallow clone ends. */
    shallowCommits: () => (readText(join(repository.commonDir, "shallow")) ?? "").split("\n").filter(isObjectId),

    history: (baseline: Baseline) => historyOf(git, repository, baseline),

    /** Adds the difference between two trees to the index. False if the owner has staged the same files, or holds it. */
    async moveIndex([from, to]: [string | undefined, string | undefined]): Promise<boolean> {
      const args = [
        await withoutFiles(),
        "read-tree",
        "-i",
        "-m",
        from ?? (await emptyTree(git)),
        to ?? (await emptyTree(git)),
      ];
      for (let tries = 1; ; tries++) {
        const fault = await git(args).then(() => undefined, messageOf);
        if (fault === undefined) return true;
        if (!fault.includes("index.lock") || tries === LOCK.tries) return false;
        await sleep(LOCK.waitMs);
      }
    },

    async moveRefs(changes: RefChange[], reason: string): Promise<void> {
      for (const input of transactionsFor(changes))
        await git(["update-ref", "--create-reflog", "--no-deref", "-m", reason, "--stdin"], { input });
    },

    /** Has HEAD stand for a branch or a commit, and leaves the files alone. */
    moveHead: (head: string, reason: string) =>
      git([...(isObjectId(head) ? ["update-ref", "--no-deref"] : ["symbolic-ref"]), "-m", reason, "HEAD", head]),
  };
}
