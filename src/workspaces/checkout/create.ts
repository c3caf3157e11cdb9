import { appendFile, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import type { Agent } from "../../core/agent.ts";
import { branchOf, notARepository } from "../../core/checkout.ts";
import { messageOf } from "../../core/errors.ts";
import { refusal } from "../../sandbox/access.ts";
import { isBelow, realHost, realPathOf, trace } from "../../sandbox/host.ts";
import { kindOf, readText } from "../files.ts";
import { createGitFolder, sharedSettings } from "../git/agent-folder.ts";
import { type Setting, usesSha256, valuesOf } from "../git/config.ts";
import type { ExchangeDeps } from "../git/exchange.ts";
import { asLines } from "../git/history.ts";
import { type Git, inRepository } from "../git/host-git.ts";
import { readRefs } from "../git/owner-side.ts";
import { type Repository, readRepository } from "../git/repository.ts";
import { createStore, ignorePattern, inStore } from "../git/store.ts";
import { BRANCHES } from "../git/views.ts";
import { locate } from "../started-programs.ts";
import type { Tools } from "../tools.ts";
import { type Checkout, gitFolderOf, headOf, updateCheckout } from "./checkout.ts";

/** The owner's settings that a checkout gets. Other sections hold logins, or describe the owner's own folder. */
const SHARED_SETTINGS =
  /^(core\.(?!sparse)|(alias|am|apply|branch|commit|diff|fetch|filter|lfs|merge|pull|push|rebase|remote|submodule|url|user)\.)/;
/** Git changes these files as it writes them, so a snapshot cannot borrow their contents from the owner's objects. */
const CONVERTED = [":(attr:eol=crlf)", ":(attr:ident)", ":(exclude,attr:!working-tree-encoding)"];

/** Makes a checkout of the owner's HEAD at `path`. It counts only once its record is there, so a crash leaves none. */
export async function createCheckout(
  deps: ExchangeDeps,
  path: string,
  threadId: string,
  agent: Pick<Agent, "definitionId" | "workspace" | "mounts">,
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
  await createStore(store, { isSha256: usesSha256(repository.config) });
  const folder = gitFolderOf({ path, files }, repository);
  const git: Git = (args, options) =>
    inStore(
      tools.git,
      store,
      folder.objects,
    )(["-C", files, `--work-tree=${files}`, ...args], { ...options, env: { GIT_INDEX_FILE: index } });
  await git(["-c", "checkout.workers=0", "read-tree", "--reset", "-u", base]).catch((error) => {
    const isPartial = repository.config.some(([key]) => key.endsWith(".promisor"));
    const fix = isPartial
      ? "It is a partial clone that lacks some of its files, so give the agent a full one."
      : "Check it with `git fsck`, and that the disk has room.";
    throw refusal(`${workspace} could not be copied (${messageOf(error)}). ${fix}`);
  });

  const branch = branchOf(threadId);
  const view = { refs: new Map(refs).set(BRANCHES + branch, base), symbolic, head: BRANCHES + branch };
  const settings = (await sharedSettings(tools.parse, repository))
    .filter(([key]) => SHARED_SETTINGS.test(key))
    .map(withoutLogin);
  await createGitFolder({ repository, folder, submodules: [] }, { view, settings, index });
  const ignored = [
    await ownersIgnoreList(tools, repository),
    ...(await makeMountPoints(agent, workspace, files)).map(ignorePattern),
  ];
  const exclude = join(folder.own, "info/exclude");
  if (kindOf(dirname(exclude)) === "folder" && kindOf(exclude) === "file") await appendFile(exclude, asLines(ignored));
  await leaveOutOfSnapshots(git);
  await rm(store, { recursive: true });

  const checkout: Checkout = {
    path,
    files,
    workspace,
    branch,
    base,
    refs: [...refs],
    definitionId: agent.definitionId,
    usedAt: Date.now(),
  };
  await updateCheckout(checkout, {});
  return checkout;
}

function withoutLogin([key, value]: Setting): Setting {
  const strip = (text: string) => text.replace(/(https?:\/\/)[^/]*@/, "$1");
  return [strip(key), value && strip(value)];
}

/** What the owner's git ignores in every repository. An apply would otherwise commit such files in their name. */
async function ownersIgnoreList(tools: Tools, { config, gitDir }: Repository): Promise<string> {
  const { settings } = await tools.userConfiguration();
  const usual = join(process.env.XDG_CONFIG_HOME || "~/.config", "git/ignore");
  const file = valuesOf([...settings, ...config], "core.excludesfile").at(-1) ?? usual;
  return readText(realPathOf(locate(dirname(gitDir), file)))?.replace(/^\uFEFF/, "") ?? "";
}

async function leaveOutOfSnapshots(git: Git): Promise<void> {
  const listings = await Promise.all(CONVERTED.map((pathspec) => git(["ls-files", "-z", "--", pathspec])));
  if (listings.some(Boolean))
    await git(["update-index", "-z", "--force-remove", "--stdin"], { input: listings.join("") });
}

/** A mount inside the workspace needs its place in the copy too, also if git does not track it, as with a `.env`. Gives those that it has made. */
async function makeMountPoints({ mounts }: Pick<Agent, "mounts">, workspace: string, files: string) {
  const made: string[] = [];
  for (const { hostPath, mountPath } of mounts.filter(({ mountPath }) => isBelow(mountPath, workspace))) {
    const name = relative(workspace, mountPath);
    const { real, kind, links } = trace(realHost, join(files, name));
    if (kind !== "missing" || links.length > 0) continue;
    const isFolder = kindOf(realPathOf(hostPath)) === "folder";
    await mkdir(isFolder ? real : dirname(real), { recursive: true });
    if (!isFolder) await writeFile(real, "");
    made.push(name);
  }
  return made;
}
