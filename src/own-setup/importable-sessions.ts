import { open, readdir, stat } from "node:fs/promises";
import { basename, isAbsolute, join } from "node:path";
import { ignoring, messageOf, TandemError } from "../core/errors.ts";
import { readSmallFile } from "../core/files.ts";
import type { ImportableSession } from "../core/ports/own-setup.ts";
import { isWithin } from "../core/ports/sandbox.ts";
import { realPathOf } from "../sandbox/host.ts";
import { claudeFolder } from "./claude-folder.ts";
import { skimTranscript } from "./session-transcript.ts";

const SESSION_FILE = /^[0-9a-f-]{36}\.jsonl$/;
const MAX_MIB = 100;
const MAX_LISTED = 30;
/** The folder and the first message are near the start of a transcript, and its latest title is near the end. */
const SKIM_BYTES = 256 * 1024;

const unlessGone = ignoring("ENOENT", "ENOTDIR", "EACCES");
const projects = () => join(claudeFolder(), "projects");

/** Claude Code names a project's folder for its path. That loses some of it, so a match here is only a hint. */
const projectOf = (folder: string) => folder.replace(/[^A-Za-z0-9]/g, "-").slice(0, 200);

async function sessionFiles(mayHold: (project: string) => boolean): Promise<string[]> {
  const namesIn = async (folder: string) => (await readdir(folder).catch(unlessGone)) ?? [];
  const folders = (await namesIn(projects())).filter(mayHold).map((project) => join(projects(), project));
  const files = await Array.fromAsync(folders, async (folder) =>
    (await namesIn(folder)).filter((name) => SESSION_FILE.test(name)).map((name) => join(folder, name)),
  );
  return files.flat();
}

/** The latest sessions of the owner's own Claude Code, or of those that were begun in `folder` or below it. */
export async function listImportableSessions(folder?: string): Promise<ImportableSession[]> {
  const top = folder && realPathOf(folder);
  const files = await Array.fromAsync(
    await sessionFiles((project) => !top || project.startsWith(projectOf(top))),
    async (file) => {
      const stats = await stat(file).catch(unlessGone);
      return stats?.isFile() ? [{ file, bytes: stats.size, updatedAt: stats.mtime.toISOString() }] : [];
    },
  );
  const sessions: ImportableSession[] = [];
  for (const { file, ...facts } of files.flat().sort((one, other) => other.updatedAt.localeCompare(one.updatedAt))) {
    const skimmed = skimTranscript((await readEnds(file, facts.bytes).catch(unlessGone)) ?? "");
    if (!skimmed.title || (top && !isWithin(skimmed.folder ?? "", top))) continue;
    if (sessions.push({ id: basename(file, ".jsonl"), ...skimmed, ...facts }) === MAX_LISTED) break;
  }
  return sessions;
}

async function readEnds(file: string, size: number): Promise<string> {
  await using handle = await open(file);
  const starts = size > 2 * SKIM_BYTES ? [0, size - SKIM_BYTES] : [0];
  const length = starts.length > 1 ? SKIM_BYTES : size;
  const pieces = await Array.fromAsync(starts, (start) => handle.read(Buffer.alloc(length), 0, length, start));
  return pieces.map(({ buffer, bytesRead }) => buffer.toString("utf8", 0, bytesRead)).join("\n");
}

/** Takes a session's id, the start of one, or the path of a transcript. */
export async function readImportableSession(session: string): Promise<{ file: string; bytes: Buffer }> {
  const matches = isAbsolute(session)
    ? [session]
    : (await sessionFiles(() => true)).filter((file) => basename(file).startsWith(session.toLowerCase()));
  const [file] = matches;
  if (!file) {
    const fix = "`tandem thread import AGENT --list` shows those there are.";
    throw new TandemError("not_found", `There is no session ${session} in ${projects()}. ${fix}`);
  }
  if (matches.length > 1)
    throw new TandemError(
      "invalid_request",
      `${matches.length} sessions begin with ${session}. Give more of the id, or the file's path.`,
    );
  try {
    return { file, bytes: readSmallFile(file, MAX_MIB) };
  } catch (error) {
    if (error instanceof TandemError) throw new TandemError(error.code, `${file} cannot be imported. ${error.message}`);
    throw new TandemError("not_found", `${file} cannot be read (${messageOf(error).split(",")[0]}). Check the path.`);
  }
}
