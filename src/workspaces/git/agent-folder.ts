import { cp, mkdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type GitFolder, gitFolderInside } from "../../model/sandbox.ts";
import { kindOf, readText } from "../files.ts";
import { includesSandboxPart, sandboxPartOf } from "../sweep/clean-git-folder.ts";
import { formatConfig, type Parse, type Setting, valuesOf } from "./config.ts";
import type { Repository } from "./repository.ts";
import { isObjectId, type View } from "./views.ts";

/** What the agent's git folder gets a copy of, and again whenever the owner changes it. */
export const COPIED = ["hooks", "info", "shallow"];
/** These describe how one git folder is laid out. */
const LAYOUT = /^(core\.(bare|worktree|repositoryformatversion|splitindex)|extensions\..*)$/;

/** The owner's settings that the agent starts with. */
export async function sharedSettings(parse: Parse, { config, commonDir }: Repository): Promise<Setting[]> {
  const sandboxPart = (await parse(readText(join(commonDir, sandboxPartOf("config"))) ?? "")) ?? [];
  return config
    .flatMap((setting) => (includesSandboxPart(setting) ? sandboxPart : [setting]))
    .filter(([key]) => !LAYOUT.test(key));
}

export async function copyOwnersFiles({ commonDir }: Repository, to: string): Promise<void> {
  for (const name of COPIED.filter((name) => kindOf(join(commonDir, name)) !== "missing"))
    await cp(join(commonDir, name), join(to, name), {
      recursive: true,
      verbatimSymlinks: true,
      filter: (path) => kindOf(path) !== "special",
    });
}

/** Makes the agent's git folder look like the owner's, without a copy of any object. */
export async function createGitFolder(
  folder: GitFolder,
  repository: Repository,
  { view, settings, index }: { view: View & { symbolic: Map<string, string> }; settings: Setting[]; index: string },
): Promise<void> {
  const draft = `${folder.own}.new`;
  await rm(draft, { recursive: true, force: true });
  const write = async (name: string, text: string) => {
    await mkdir(join(draft, name, ".."), { recursive: true });
    await writeFile(join(draft, name), text);
  };
  const format = valuesOf(repository.config, "extensions.objectformat").at(-1);
  const layout: Setting[] = [
    ["core.repositoryformatversion", format ? "1" : "0"],
    ["core.bare", `${!repository.workTree}`],
    ...(format ? [["extensions.objectformat", format] satisfies Setting] : []),
  ];
  for (const name of ["refs/heads", "refs/tags", "objects/pack"]) await mkdir(join(draft, name), { recursive: true });
  await write("config", formatConfig([...layout, ...settings]));
  await write("HEAD", isObjectId(view.head) ? `${view.head}\n` : `ref: ${view.head}\n`);
  await write("packed-refs", [...view.refs].map(([ref, id]) => `${id} ${ref}\n`).join(""));
  for (const [ref, target] of view.symbolic) await write(ref, `ref: ${target}\n`);
  await write("objects/info/alternates", `${gitFolderInside(folder).objects}\n`);
  if (kindOf(index) === "file") await cp(index, join(draft, "index"), { preserveTimestamps: true });
  await copyOwnersFiles(repository, draft);
  await rename(draft, folder.own);
}
