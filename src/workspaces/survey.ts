import { isUtf8 } from "node:buffer";
import { lstatSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isWithin } from "../core/ports/sandbox.ts";
import { run } from "../sandbox/child.ts";
import { kindOf } from "./files.ts";
import type { Tools } from "./tools.ts";

/** What the owner's git and Claude Code would find in some folders. */
export interface Survey {
  /** Each `.git`, be it a folder, a file or a link. */
  dotGits: string[];
  /** Folders of other names that git takes for a git folder, such as bare repositories. */
  gitFolders: string[];
  /** Each `.claude`, apart from those of installed packages. */
  claudeFolders: string[];
  /** Folders that git can enter, but that cannot be listed. */
  unlistable: string[];
  /** Any of the above whose path is not UTF-8. */
  misnamed: Buffer[];
}

/** All in `roots`, apart from the folders of `except` there. A root may itself lie in one of those. */
interface Area {
  roots: string[];
  except: string[];
}

export const covers = ({ roots, except }: Area, path: string) =>
  roots.some(
    (root) => isWithin(path, root) && !except.some((folder) => isWithin(path, folder) && isWithin(folder, root)),
  );

/** Looks through all of `roots`, following no link. `find` does that several times faster than Node. */
export async function survey(
  tools: Pick<Tools, "find">,
  { roots, except, entersDotGit }: Area & { entersDotGit: boolean },
): Promise<Survey> {
  const skipped = ["/dev", "/proc", "/sys", ...except].filter(
    (path) => roots.some((root) => isWithin(path, root)) && kindOf(path) === "folder",
  );
  const isSkipped = skipped.flatMap((path) => ["-o", "-path", path.replace(/[*?[\\]/g, "\\$&")]).slice(1);
  const found = await findAll(tools, roots, [
    ...(skipped.length > 0 ? ["-type", "d", "(", ...isSkipped, ")", "-prune", "-o"] : []),
    ...["-iname", ".git", "-print0", ...(entersDotGit ? [] : ["-prune"])],
    ...["-o", "(", "-iname", "HEAD", "-o", "-iname", ".claude", ")", "-print0"],
    ...["-o", "-type", "d", "-perm", "-100", "!", "-perm", "-400", "-print0"],
  ]);
  const paths = found.filter((path) => isUtf8(path)).map(String);
  // Another spelling counts only where the file system takes it for the same name.
  const named = (name: string) =>
    paths
      .filter((path) => basename(path).toLowerCase() === name.toLowerCase())
      .map((path) => join(dirname(path), name))
      .filter((path) => kindOf(path) !== "missing" && covers({ roots, except }, path));
  const withHead = named("HEAD").map((path) => dirname(path));
  return {
    dotGits: [...new Set(named(".git"))],
    gitFolders: [...new Set(withHead)].filter((folder) => basename(folder) !== ".git" && isGitFolder(folder)),
    claudeFolders: [...new Set(named(".claude"))].filter((path) => !isInstalled(path, roots)),
    unlistable: paths.filter(isUnlistable),
    misnamed: found.filter((path) => !isUtf8(path)),
  };
}

/** `find` fails for each folder of another user's that it cannot enter, and lists the rest all the same. */
export async function findAll(tools: Pick<Tools, "find">, roots: string[], expression: string[]): Promise<Buffer[]> {
  if (roots.length === 0) return [];
  const { stdout } = await run([tools.find(), ...roots, ...expression]);
  const paths = stdout.toString("latin1").split("\0").slice(0, -1);
  return paths.map((path) => Buffer.from(path, "latin1"));
}

/** Whether a package manager keeps this path, in one of `roots`. */
export function isInstalled(path: string, roots: string[]): boolean {
  const inside = roots.filter((root) => isWithin(path, root)).map((root) => path.slice(root.length));
  return inside.length > 0 && inside.every((rest) => /\/(node_modules|\.?venv)\//.test(rest));
}

/** For a folder that has a HEAD. */
function isGitFolder(folder: string): boolean {
  const has = (name: string) => kindOf(join(folder, name)) !== "missing";
  return has("commondir") || (has("objects") && has("refs"));
}

function isUnlistable(path: string): boolean {
  if (kindOf(path) !== "folder") return false;
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return stats !== undefined && stats.uid === process.getuid?.() && (stats.mode & 0o500) === 0o100;
}
