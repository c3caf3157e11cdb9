import { cp, lstat, mkdir, mkdtemp, readdir, readFile, realpath, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { TandemError } from "../../core/errors.ts";

// An agent's folder under `sessions/`. The agent could write there, so no link in it is followed.

const MAX_TRANSCRIPT_BYTES = 128 * 2 ** 20;
/** What Parachute Agent itself kept there. `.mcp.json` and `home` hold tokens. */
const NOT_THE_AGENTS = ["spec.json", ".mcp.json", "system-prompt.txt", "tmp", "home"];

export interface OldTranscript {
  sessionId: string;
  file: string;
  size: number;
  modified: Date;
}

/** The Claude sessions in a folder, the latest first. */
export async function findTranscripts(folder: string): Promise<OldTranscript[]> {
  const projects = join(folder, "home/.claude/projects");
  if ((await realpath(projects).catch(() => undefined)) !== projects) return [];
  const found: OldTranscript[] = [];
  for (const project of await readdir(projects, { withFileTypes: true })) {
    if (!project.isDirectory()) continue;
    for (const entry of await readdir(join(projects, project.name), { withFileTypes: true })) {
      if (!entry.isFile() || !/^[0-9a-f-]{36}\.jsonl$/.test(entry.name)) continue;
      const file = join(entry.parentPath, entry.name);
      const { size, mtime: modified } = await lstat(file);
      found.push({ sessionId: basename(file, ".jsonl"), file, size, modified });
    }
  }
  return found.sort((one, other) => other.modified.getTime() - one.modified.getTime());
}

/** Its whole lines. A crash may have cut the last one off. */
export async function readTranscript({ file, size }: OldTranscript): Promise<{ bytes: Buffer; isCut: boolean }> {
  if (size > MAX_TRANSCRIPT_BYTES) throw new TandemError("too_large", `${file} is over 128 MiB, too much to resume.`);
  const all = await readFile(file);
  const bytes = all.subarray(0, all.lastIndexOf("\n") + 1);
  if (!bytes.includes('"parentUuid"')) throw new TandemError("invalid_request", `${file} holds no conversation.`);
  return { bytes, isCut: bytes.length < all.length };
}

/** The names of what the agent made or was sent. */
export async function workFiles(folder: string): Promise<string[]> {
  return (await readdir(folder)).filter((name) => !NOT_THE_AGENTS.includes(name));
}

export async function isInUse(workspace: string): Promise<boolean> {
  return (await readdir(workspace).catch(() => [])).length > 0;
}

/** Fills a workspace that is not in use, all at once. `sources` maps a place in it to the folder that goes there. */
export async function copyWork(sources: Map<string, string>, workspace: string): Promise<void> {
  await mkdir(dirname(workspace), { recursive: true, mode: 0o700 });
  const draft = await mkdtemp(`${workspace}-`);
  const filter = async (path: string) => {
    const stats = await lstat(path);
    return stats.isFile() || stats.isDirectory() || stats.isSymbolicLink();
  };
  try {
    // The top comes last, since a link among its files must not be there to be written through.
    for (const [subfolder, folder] of [...sources].sort(([one], [other]) => other.length - one.length)) {
      for (const name of (await workFiles(folder)).filter((name) => subfolder || !sources.has(name))) {
        const options = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, filter };
        await cp(join(folder, name), join(draft, subfolder, name), options);
      }
    }
    await rename(draft, workspace);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
