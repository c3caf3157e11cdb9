import { constants } from "node:fs";
import { cp, mkdir, open, readdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../core/errors.ts";
import type { Baseline } from "../baseline.ts";
import { kindOf, readText } from "../files.ts";
import { asLines, emptyTree, historyOf } from "./history.ts";
import { type Git, inRepository } from "./host-git.ts";
import type { Repository } from "./repository.ts";
import {
  BRANCHES,
  HALFWAY_SIGNS,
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
/** Fewer objects than this are stored loose, as `git fetch` does. */
const UNPACK_LIMIT = 100;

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
      const [listing, head, tree] = await Promise.all([
        git(["for-each-ref", `--format=${REF_FORMAT}`, BRANCHES, TAGS, REMOTES]),
        line(["symbolic-ref", "-q", "HEAD"]).catch(() => line(["rev-parse", "--verify", "HEAD"])),
        readIndex(),
      ]);
      const { refs, symbolic, checkedOut: elsewhere } = parseRefs(listing);
      if (workTree || isBare) elsewhere.delete(head);
      const rebased = readText(join(gitDir, "rebase-merge/head-name"))?.trim();
      if (rebased) elsewhere.add(rebased);
      const isHalfway =
        HALFWAY_SIGNS.some((name) => kindOf(join(gitDir, name)) !== "missing") || Boolean(workTree && !tree);
      return { refs, symbolic, head, tree, isHalfway, elsewhere };
    },

    /** Stores an agent's pack with git's strictest checks, and makes sure that all behind `tips` is there. */
    async receive(pack: string, tips: string[]): Promise<void> {
      await using file = await open(pack, constants.O_NOFOLLOW | constants.O_NONBLOCK);
      if (!(await file.stat()).isFile()) throw new Error("the agent's pack is not a file");
      const count = (await file.read(Buffer.alloc(12), 0, 12, 0)).buffer.readUInt32BE(8);
      const store = count < UNPACK_LIMIT ? ["unpack-objects", "--strict"] : ["index-pack", "--stdin", "--strict"];
      if (count > 0) await git(store, { input: file.createReadStream({ start: 0, autoClose: false }) });
      await git(["rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"], { input: asLines(tips) });
    },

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
