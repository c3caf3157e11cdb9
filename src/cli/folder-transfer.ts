import { createReadStream, existsSync, readdirSync } from "node:fs";
import { mkdir, readdir, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { create, extract, WriteEntry } from "tar";
import { messageOf, TandemError } from "../core/errors.ts";
import { type ImportOptions, isHidden } from "../core/ports/transfer.ts";
import type { Client } from "./client.ts";
import { confirm, megabytes, print, remark, showProgress } from "./console.ts";
import { printReports } from "./import-report.ts";

// The daemon sends and takes an archive, and only this command touches the folder, with its user's own rights.

export async function exportTo(client: Client, folder: string): Promise<void> {
  const { body, headers } = await client.request("GET", `/api/export?foldCase=${process.platform === "darwin"}`);
  await using archive = { body: body ?? [], [Symbol.asyncDispose]: async () => body?.cancel().catch(() => {}) };
  await makeEmpty(folder);
  using progress = showProgress();
  const notes = Number(headers.get("x-tandem-notes"));
  let files = 0;
  const onEntry = () => progress.update(`${++files} files written, for ${notes} notes`);
  await extract({ input: archive.body, cwd: folder, strip: 1, strict: true, dmode: 0o700, onEntry }).catch((error) => {
    throw new TandemError(
      "internal",
      `The export broke off (${messageOf(error)}), so ${folder} is incomplete. Remove it, and export again.`,
    );
  });
  progress.clear();
  print(`Exported ${notes} ${notes === 1 ? "note" : "notes"} to ${folder}.`);
}

async function makeEmpty(folder: string): Promise<void> {
  const names = await mkdir(folder, { recursive: true, mode: 0o700 })
    .then(() => readdir(folder))
    .catch((error) => Promise.reject(unusable(folder, error)));
  if (names.every(isHidden)) return;
  throw new TandemError("conflict", `${folder} is not empty, and an export replaces no file. Name a new folder.`);
}

export async function importFrom(client: Client, source: string, options: ImportOptions & { json: boolean }) {
  const { dryRun, overwrite, trust = false, json } = options;
  using progress = showProgress();
  const isFolder = (await stat(source).catch((error) => Promise.reject(unusable(source, error)))).isDirectory();
  let failure: unknown;

  async function* archive(): AsyncIterable<Uint8Array> {
    let bytes = 0;
    try {
      for await (const chunk of archiveOf(source, isFolder)) {
        bytes += chunk.length;
        progress.update(`${megabytes(bytes)} read`);
        yield chunk;
      }
    } catch (error) {
      failure = unusable(source, error);
      throw error;
    }
  }

  const { body } = await client
    .request(
      "POST",
      `/api/import?dryRun=${dryRun}&overwrite=${overwrite}&trust=${trust}`,
      ReadableStream.from(archive()),
    )
    .catch((error) => Promise.reject(failure ?? error));

  const waiting = await printReports(body, options, progress);
  if (waiting.length === 0 || dryRun || json) return;
  if (await confirm("Allow all of this?")) {
    await client.call("POST", "/api/import/confirm", { waiting });
    return print("Allowed.");
  }
  const all = trust ? "" : ", or all by importing again with --trust";
  remark(
    `\nAllow one with \`tandem agent approve NAME\` or \`tandem job approve ID\`${all}. \`tandem job list\` has the ids.`,
  );
}

function archiveOf(source: string, isFolder: boolean): AsyncIterable<Uint8Array> {
  if (isFolder) return create({ cwd: source, noDirRecurse: true }, [".", ...entriesIn(source, ".")]);
  if (/\.md$/i.test(source)) return create({ cwd: dirname(source), follow: true }, [`./${basename(source)}`]);
  return createReadStream(source);
}

/** What is hidden, or cannot be read as a file, goes by its name alone, so that the report can name it. */
function* entriesIn(root: string, folder: string): Iterable<string | WriteEntry> {
  for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
    const path = `${folder}/${entry.name}`;
    const isGarbled = entry.name.includes("\ufffd") && !existsSync(join(root, path));
    const isTaken = !isHidden(path) && !isGarbled && (entry.isFile() || entry.isDirectory());
    yield isTaken ? path : new WriteEntry({ path, type: "FIFO" });
    if (isTaken && entry.isDirectory()) yield* entriesIn(root, path);
  }
}

function unusable(path: string, error: unknown): TandemError {
  return new TandemError("not_found", `${path} cannot be used (${messageOf(error)}). Check the path and its owner.`);
}
