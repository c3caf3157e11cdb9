import { hash } from "node:crypto";
import { lstat, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { COPIED } from "./agent-folder.ts";
import type { Pair } from "./pairs.ts";
import { HALFWAY_SIGNS } from "./views.ts";

const refs = z.array(z.tuple([z.string(), z.string()])).transform((pairs) => new Map(pairs));

const ExchangeRecord = z.object({
  last: z.object({
    owner: refs,
    agent: refs,
    head: z.string(),
    tree: z.string().optional(),
    madeByAgent: z.array(z.string()).transform((names) => new Set(names)),
  }),
  /** The owner's settings, and the agent's stashes, as they have been handed over. */
  settings: z.array(z.tuple([z.string(), z.string().nullable()])),
  stashes: z.array(z.string()),
  wasHalfway: z.boolean(),
  stamps: z.object({ owner: z.string(), agent: z.string(), copied: z.string() }),
});

/** What Tandem remembers of the last exchange with one repository. It lies where the agent cannot reach it. */
export type ExchangeRecord = z.infer<typeof ExchangeRecord>;

/** Undefined if there is none, or none that is whole. */
export function readRecord(file: string): Promise<ExchangeRecord | undefined> {
  return readFile(file, "utf8")
    .then((json) => ExchangeRecord.parse(JSON.parse(json)))
    .catch(() => undefined);
}

export function writeRecord(file: string, record: ExchangeRecord): Promise<void> {
  const asList = (_: string, value: unknown) => (value instanceof Map || value instanceof Set ? [...value] : value);
  return writeFileAtomic(file, JSON.stringify(record, asList), { mode: 0o600 });
}

const OF_WORK_TREE = ["HEAD", "index", "config.worktree", "reftable", ...HALFWAY_SIGNS];
const OF_REPOSITORY = ["refs", "packed-refs", "reftable", "config", "logs/refs/stash"];

/** Stamps that change whenever a side has something to exchange, so that most turns start no git at all. */
export async function takeStamps({ repository, folder: { own }, submodules }: Pair): Promise<ExchangeRecord["stamps"]> {
  const { gitDir, commonDir } = repository;
  const inside = (folder: string, names: string[]) => names.map((name) => join(folder, name));
  const [owner, agent, copied] = await Promise.all([
    stampOf([...inside(gitDir, OF_WORK_TREE), ...inside(commonDir, OF_REPOSITORY)], "folders"),
    stampOf(inside(own, [...OF_WORK_TREE, ...OF_REPOSITORY]), "folders"),
    stampOf(inside(commonDir, COPIED), "all"),
  ]);
  return { owner, agent, copied: [copied, ...submodules.map(({ key }) => key)].join() };
}

/** Git writes a ref by renaming a file, which shows in the time of its folder. */
async function stampOf(paths: string[], below: "folders" | "all"): Promise<string> {
  const stamps = paths.map(async (path) => {
    const stats = await lstat(path, { bigint: true }).catch(() => undefined);
    if (!stats?.isDirectory()) return `${stats?.ino} ${stats?.ctimeNs} ${stats?.size}`;
    const entries = await readdir(path, { withFileTypes: true }).catch(() => []);
    const inner = entries.filter((entry) => below === "all" || entry.isDirectory()).map(({ name }) => join(path, name));
    return `${stats.ctimeNs} ${await stampOf(inner, below)}`;
  });
  return hash("sha1", (await Promise.all(stamps)).join());
}
