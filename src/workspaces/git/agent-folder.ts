import { appendFile, cp, mkdir, rename, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { gitFolderInside } from "../../core/ports/sandbox.ts";
import { kindOf, readText } from "../files.ts";
import { includesSandboxPart, sandboxPartOf } from "../sweep/clean-git-folder.ts";
import { formatConfig, layoutSettings, type Parse, type Setting, usesSha256 } from "./config.ts";
import type { Pair } from "./pairs.ts";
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

/** Also links each submodule's git folder where git looks for it. */
export async function copyOwnersFiles({ repository: { commonDir }, submodules }: Pair, to: string): Promise<void> {
  for (const name of COPIED.filter((name) => kindOf(join(commonDir, name)) !== "missing"))
    await cp(join(commonDir, name), join(to, name), {
      recursive: true,
      verbatimSymlinks: true,
      filter: (path) => kindOf(path) !== "special",
    });
  for (const folder of submodules) {
    const link = join(to, "modules", folder.submodule ?? "");
    await mkdir(dirname(link), { recursive: true });
    await symlink(gitFolderInside(folder).own, link);
  }
  // Claude Code has the owner's git ignore this file by a setting in their home, which the agent does not see.
  if (kindOf(join(to, "info")) === "missing") await mkdir(join(to, "info"));
  if (kindOf(join(to, "info")) === "folder" && kindOf(join(to, "info/exclude")) !== "link")
    await appendFile(join(to, "info/exclude"), "\n**/.claude/settings.local.json\n");
}

/** Makes the agent's git folder look like the owner's, without a copy of any object. */
export async function createGitFolder(
  pair: Pair,
  {
    view,
    settings,
    index,
  }: { view: Pick<View, "refs" | "head"> & { symbolic: Map<string, string> }; settings: Setting[]; index: string },
): Promise<void> {
  const { folder, repository } = pair;
  const draft = `${folder.own}.new`;
  await rm(draft, { recursive: true, force: true });
  const write = async (name: string, text: string) => {
    await mkdir(join(draft, name, ".."), { recursive: true });
    await writeFile(join(draft, name), text);
  };
  const layout = layoutSettings({ isSha256: usesSha256(repository.config), isBare: !repository.workTree });
  for (const name of ["refs/heads", "refs/tags", "objects/pack"]) await mkdir(join(draft, name), { recursive: true });
  await write("config", formatConfig([...layout, ...settings]));
  await write("HEAD", isObjectId(view.head) ? `${view.head}\n` : `ref: ${view.head}\n`);
  await write("packed-refs", [...view.refs].map(([ref, id]) => `${id} ${ref}\n`).join(""));
  for (const [ref, target] of view.symbolic) await write(ref, `ref: ${target}\n`);
  await write("objects/info/alternates", `${gitFolderInside(folder).objects}\n`);
  if (kindOf(index) === "file") await cp(index, join(draft, "index"), { preserveTimestamps: true });
  await copyOwnersFiles(pair, draft);
  await rename(draft, folder.own);
}
