import { hash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { Agent } from "../../core/agent.ts";
import { ignoring, TandemError } from "../../core/errors.ts";
import type { WritableFolder } from "../../core/ports/changes.ts";
import { type GitFolder, gitFolderInside } from "../../core/ports/sandbox.ts";
import { SCRIPTS } from "../../sandbox/scripts.ts";
import { kindOf } from "../files.ts";
import { usesSha256 } from "../git/config.ts";
import type { ExchangeDeps } from "../git/exchange.ts";
import { asLines } from "../git/history.ts";
import { type Git, inRepository, RUNS_NOTHING } from "../git/host-git.ts";
import { readRefs } from "../git/owner-side.ts";
import { largeFilesOf } from "../git/pairs.ts";
import type { Position } from "../git/position.ts";
import { type Repository, readRepository } from "../git/repository.ts";
import { trimmed } from "../git/store.ts";
import { HALFWAY_SIGNS } from "../git/views.ts";
import type { Scratch } from "../scripts.ts";

/** What Tandem remembers of a checkout. It lies where the agent cannot reach it. */
interface CheckoutRecord {
  definitionId: string;
  /** The real path of the owner's folder. */
  workspace: string;
  branch: string;
  /** The commit up to which the owner has the thread's work: where it began, or what was last applied. */
  base: string;
  /** The owner's refs, as the agent has been given them. */
  refs: [string, string][];
  /** The commit that Tandem last pushed for it. */
  pushed?: string;
  /** When a sandbox last had it, and when its work was last applied. */
  usedAt: number;
  appliedAt?: number;
}

/** A thread's own copy of the owner's repository. It borrows their objects, and nothing of it is in their git folder. */
export interface Checkout extends CheckoutRecord {
  /** Holds `files`, the agent's git folder and the record. */
  path: string;
  files: string;
}

type Whose = Pick<Agent, "definitionId" | "workspace">;

/** A thread can pass to another agent, and an agent can get another workspace. Each then has a checkout of its own. */
export const checkoutName = ({ definitionId, workspace }: Whose) =>
  hash("sha256", JSON.stringify([definitionId, workspace])).slice(0, 12);

export async function readCheckout(path: string): Promise<Checkout | undefined> {
  const json = await readFile(join(path, "checkout.json"), "utf8").catch(ignoring("ENOENT"));
  return json === undefined ? undefined : { ...JSON.parse(json), path, files: join(path, "files") };
}

/** Changes some fields of the record. A turn and an apply each hold a `Checkout`, so the others are taken from disk. */
export async function updateCheckout(checkout: Checkout, change: Partial<CheckoutRecord>): Promise<void> {
  const { path, files: _, ...record } = Object.assign(checkout, await readCheckout(checkout.path), change);
  await writeFileAtomic(join(path, "checkout.json"), JSON.stringify(record), { mode: 0o600 });
}

export async function repositoryOf({ tools }: ExchangeDeps, { workspace, files }: Checkout): Promise<Repository> {
  const repository = await readRepository(tools.parse, join(workspace, ".git"));
  if (repository?.workTree) return repository;
  throw new TandemError(
    "conflict",
    `The repository ${workspace} has been moved or removed, and this thread's checkout borrows its history. Put it back, or give the agent its new path as "workspace". The thread's files are in ${files}.`,
  );
}

export function gitFolderOf({ path, files }: Pick<Checkout, "path" | "files">, { commonDir }: Repository): GitFolder {
  const objects = join(commonDir, "objects");
  return {
    key: "checkout",
    own: join(path, "git"),
    objects,
    largeFiles: largeFilesOf(commonDir),
    replaces: join(files, ".git"),
  };
}

export const agentsGitFolder = ({ path }: Checkout) => ({ gitDir: join(path, "git"), commonDir: join(path, "git") });

export const forSnapshots = (
  checkout: Checkout,
  { commonDir, config }: Repository,
): Pick<WritableFolder, "git" | "checkout"> => ({
  git: agentsGitFolder(checkout),
  checkout: { objects: join(commonDir, "objects"), index: join(checkout.path, "index"), isSha256: usesSha256(config) },
});

// A file of its own, which backups leave out together with the installed packages.
export const isSetUp = ({ path }: Checkout) => kindOf(join(path, "set-up")) === "file";
export const markSetUp = ({ path }: Checkout) => writeFile(join(path, "set-up"), "");

export const headOf = (git: Git) => trimmed(git(["rev-parse", "--quiet", "--verify", "HEAD^{commit}"]));

/** Runs a task of git-checkout.sh. The agent may have written anything in its git folder, so only that script touches it. */
export function runInCheckout(
  { scripts }: ExchangeDeps,
  scratch: Scratch,
  { checkout, repository }: { checkout: Checkout; repository: Repository },
  { task, env, inputs }: { task: string; env?: Record<string, string>; inputs?: Record<string, string> },
): Promise<string> {
  const folder = { ...gitFolderOf(checkout, repository), replaces: undefined };
  return scripts.run(
    {
      text: SCRIPTS.gitCheckout,
      args: [task, ...RUNS_NOTHING],
      env: { ...env, GIT_DIR: gitFolderInside(folder).own },
      inputs,
    },
    { ...scratch, workspace: checkout.files },
    { protection: { readOnly: [], gitFolders: [folder] } },
  );
}

/** Gives the agent the owner's branches as they are now, so that it can merge them or rebase on them. */
export async function followOwner(deps: ExchangeDeps, checkout: Checkout, repository: Repository): Promise<void> {
  const { refs } = await readRefs(inRepository(deps.tools.git, repository.gitDir));
  await updateCheckout(checkout, { usedAt: Date.now() });
  const before = new Map(checkout.refs);
  const moved = [...refs].filter(([ref, id]) => id !== before.get(ref));
  if (moved.length === 0) return;
  await using scratch = await deps.scripts.scratch();
  const inputs = { refs: asLines(moved.map(([ref, id]) => `${ref} ${id} ${before.get(ref) ?? ""}`)) };
  await runInCheckout(deps, scratch, { checkout, repository }, { task: "follow", inputs });
  await updateCheckout(checkout, { refs: [...new Map([...before, ...refs])] });
}

/** Takes back a turn's commits and its switch of branch, if it had either, and what it staged. The files stay as they are. */
export async function rewindCheckout(deps: ExchangeDeps, checkout: Checkout, to?: Position): Promise<void> {
  await using scratch = await deps.scripts.scratch();
  const env = { TO_HEAD: to?.head ?? "", TO_COMMIT: to?.commit ?? "", HALFWAY_SIGNS: HALFWAY_SIGNS.join(" ") };
  await runInCheckout(
    deps,
    scratch,
    { checkout, repository: await repositoryOf(deps, checkout) },
    { task: "rewind", env },
  );
}
