import { hash } from "node:crypto";
import { appendFile, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { Agent } from "../../core/agent.ts";
import { branchOf, notARepository } from "../../core/checkout.ts";
import { ignoring, messageOf, TandemError } from "../../core/errors.ts";
import { type GitFolder, gitFolderInside } from "../../core/ports/sandbox.ts";
import { refusal } from "../../sandbox/access.ts";
import { isBelow, realHost, trace } from "../../sandbox/host.ts";
import { SCRIPTS } from "../../sandbox/scripts.ts";
import { kindOf, realPathOf } from "../files.ts";
import { createGitFolder, sharedSettings } from "../git/agent-folder.ts";
import { type Setting, valuesOf } from "../git/config.ts";
import type { ExchangeDeps } from "../git/exchange.ts";
import { asLines } from "../git/history.ts";
import { type Git, inRepository, RUNS_NOTHING } from "../git/host-git.ts";
import { readRefs } from "../git/owner-side.ts";
import { largeFilesOf } from "../git/pairs.ts";
import { type Repository, readRepository } from "../git/repository.ts";
import { createStore, ignorePattern, inStore, lineOf } from "../git/store.ts";
import { BRANCHES } from "../git/views.ts";
import type { Scratch } from "../scripts.ts";

/** Git changes these files as it writes them, so a snapshot cannot borrow their contents from the owner's objects. */
const CONVERTED = [":(attr:eol=crlf)", ":(attr:ident)", ":(exclude,attr:!working-tree-encoding)"];

/** What Tandem remembers of a checkout. It lies where the agent cannot reach it. */
interface CheckoutRecord {
  /** The real path of the owner's folder. */
  workspace: string;
  branch: string;
  /** The commit up to which the owner has the thread's work: where it began, or what was last applied. */
  base: string;
  /** The owner's refs, as the agent has been given them. */
  refs: [string, string][];
  isSetUp: boolean;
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
    `The repository ${workspace} has been moved or removed, and this thread's checkout borrows its history. Put it back. The thread's files are in ${files}.`,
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

export const isSha256 = ({ config }: Repository) => valuesOf(config, "extensions.objectformat").at(-1) === "sha256";

export const headOf = (git: Git) => lineOf(git(["rev-parse", "--quiet", "--verify", "HEAD^{commit}"]));

/** Makes a checkout of the owner's HEAD at `path`. It counts only once its record is there, so a crash leaves none. */
export async function createCheckout(
  deps: ExchangeDeps,
  path: string,
  threadId: string,
  agent: Pick<Agent, "workspace" | "mounts">,
) {
  const { tools } = deps;
  const workspace = realPathOf(agent.workspace ?? "");
  const repository = await readRepository(tools.parse, join(workspace, ".git"));
  if (!repository?.workTree) throw refusal(`"checkout" ${notARepository(workspace)}.`);
  // Anyone who could write the folder could have written its `.git` file, and have it lead to any repository.
  if (!repository.isMutual)
    throw refusal(
      `The git folder of ${workspace} does not name it as a work tree. Run \`git worktree repair\` there, or give the agent a clone.`,
    );
  const owner = inRepository(tools.git, repository.gitDir);
  const [{ refs, symbolic }, base] = await Promise.all([
    readRefs(owner),
    headOf(owner).catch(() =>
      Promise.reject(
        refusal(`${workspace} has no commit yet, and a thread's checkout begins at its latest. Make one there.`),
      ),
    ),
  ]);

  const [files, store, index] = [join(path, "files"), join(path, "store"), join(path, "index")];
  await rm(path, { recursive: true, force: true });
  await mkdir(join(files, ".git"), { recursive: true, mode: 0o700 });
  await createStore(store, { isSha256: isSha256(repository) });
  const folder = gitFolderOf({ path, files }, repository);
  const git: Git = (args, options) =>
    inStore(
      tools.git,
      store,
      folder.objects,
    )(["-C", files, `--work-tree=${files}`, ...args], { ...options, env: { GIT_INDEX_FILE: index } });
  await git(["-c", "checkout.workers=0", "read-tree", "--reset", "-u", base]).catch((error) => {
    throw refusal(
      `${workspace} could not be copied (${messageOf(error)}). Check it with \`git fsck\`, and that the disk has room.`,
    );
  });

  const branch = branchOf(threadId);
  const view = { refs: new Map(refs).set(BRANCHES + branch, base), symbolic, head: BRANCHES + branch };
  const settings = (await sharedSettings(tools.parse, repository)).flatMap(forCheckout);
  await createGitFolder({ repository, folder, submodules: [] }, { view, settings, index });
  await makeMountPoints(agent, workspace, files, join(folder.own, "info/exclude"));
  await leaveOutOfSnapshots(git);
  await rm(store, { recursive: true });

  const checkout: Checkout = {
    path,
    files,
    workspace,
    branch,
    base,
    refs: [...refs],
    isSetUp: false,
    usedAt: Date.now(),
  };
  await updateCheckout(checkout, {});
  return checkout;
}

/** The copy has all files, whichever of them the owner keeps in their own folder, and none of the owner's tokens. */
function forCheckout([key, value]: Setting): Setting[] {
  if (/^(core\.sparse|index\.sparse|credential\.|http\..*extraheader$)/.test(key)) return [];
  const withoutLogin = (text: string) => text.replace(/(https?:\/\/)[^/]*@/, "$1");
  return [[withoutLogin(key), value && withoutLogin(value)]];
}

async function leaveOutOfSnapshots(git: Git): Promise<void> {
  const listings = await Promise.all(CONVERTED.map((pathspec) => git(["ls-files", "-z", "--", pathspec])));
  if (listings.some(Boolean))
    await git(["update-index", "-z", "--force-remove", "--stdin"], { input: listings.join("") });
}

/** A mount inside the workspace needs its place in the copy too, also if git does not track it, as with a `.env`. */
async function makeMountPoints({ mounts }: Pick<Agent, "mounts">, workspace: string, files: string, exclude: string) {
  for (const { hostPath, mountPath } of mounts.filter(({ mountPath }) => isBelow(mountPath, workspace))) {
    const name = relative(workspace, mountPath);
    const { real, kind, links } = trace(realHost, join(files, name));
    if (kind !== "missing" || links.length > 0) continue;
    const isFolder = kindOf(realPathOf(hostPath)) === "folder";
    await mkdir(isFolder ? real : dirname(real), { recursive: true });
    if (!isFolder) await writeFile(real, "");
    if (kindOf(exclude) === "file") await appendFile(exclude, `${ignorePattern(name)}\n`);
  }
}

/** Runs a task of git-checkout.sh. The agent may have written anything in its git folder, so only that script touches it. */
export function runInCheckout(
  { scripts }: ExchangeDeps,
  scratch: Scratch,
  { checkout, repository }: { checkout: Checkout; repository: Repository },
  { task, env, inputs }: { task: string; env?: Record<string, string>; inputs: Record<string, string> },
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
