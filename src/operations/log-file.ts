import { appendFileSync, renameSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { ignoring } from "../core/errors.ts";
import { describeDetails } from "../core/log.ts";
import { jsonOrNothing } from "../core/parse.ts";
import { localTime, oneLine } from "../core/text.ts";
import { createTimeSlicer } from "../core/time-slices.ts";
import { LOG, OLDER_LOG } from "./layout.ts";

/** For each of the two files. */
const MAX_BYTES = 2 * 1024 * 1024;
/** As pino numbers them. */
const LEVELS = { info: 30, warn: 40, error: 50 };

export const LogLevel = z.enum(["info", "warn", "error"]);

export const LogEntry = z.object({
  at: z.string(),
  level: LogLevel,
  message: z.string(),
  details: z.record(z.string(), z.unknown()),
});
export type LogEntry = z.infer<typeof LogEntry>;

export const LogPage = z.object({
  entries: z.array(LogEntry).describe("Oldest first."),
  next: z.string().describe("Give it as after, to get what is logged from now on."),
});
export type LogPage = z.infer<typeof LogPage>;

export const LogQuery = z.object({
  limit: z.coerce.number().int().min(1).max(100_000).default(100).describe("How many of the latest entries."),
  level: LogLevel.default("info").describe("The least grave level to list."),
  after: z
    .string()
    .regex(/^\d+:\d+$/, "must be the next of an earlier answer")
    .optional()
    .describe("Lists all that has come since, whatever the limit."),
});
export type LogQuery = z.infer<typeof LogQuery>;

const Line = z.looseObject({ level: z.number(), time: z.number().min(0).max(8e15), msg: z.string().default("") });

/** A destination for pino. It keeps the latest lines in the data folder, where they outlast a crash. */
export function createLogFile(dataDir: string, maxBytes = MAX_BYTES) {
  const file = join(dataDir, LOG);
  return {
    write(line: string): void {
      try {
        if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) >= maxBytes)
          renameSync(file, join(dataDir, OLDER_LOG));
        appendFileSync(file, line, { mode: 0o600 });
      } catch {
        // A full disk must not fail whatever is being logged. The line still goes to stderr.
      }
    },
  };
}

/** For an error that comes when no logger is open. */
export function logError(dataDir: string, msg: string): void {
  createLogFile(dataDir).write(`${JSON.stringify({ level: LEVELS.error, time: Date.now(), msg })}\n`);
}

/** A destination for pino that writes lines for a person to read. */
export function createReadableLog(stream: NodeJS.WritableStream) {
  return {
    write(line: string): void {
      const entry = entryIn(line);
      if (entry) stream.write(`${describeEntry(entry)}\n`);
    },
  };
}

export function describeEntry({ at, level, message, details }: LogEntry): string {
  const time = localTime(new Date(at), { withSeconds: true });
  return `${time}  ${level.padEnd(5)}  ${oneLine(message, 1000)}  ${describeDetails(details)}`.trimEnd();
}

/** A place in the log is a file's inode and an offset, so it holds when that file becomes the older one. */
export async function readLog(dataDir: string, { limit, level, after }: LogQuery): Promise<LogPage> {
  const [afterInode, afterOffset] = after?.split(":") ?? [];
  const texts: string[] = [];
  const inodes = new Set<string>();
  let next: string | undefined;
  for (const name of [LOG, OLDER_LOG]) {
    await using file = await open(join(dataDir, name)).catch(ignoring("ENOENT"));
    if (!file) continue;
    const { ino, size } = await file.stat();
    // The file that has just been read may have become the older one since.
    if (inodes.has(String(ino))) break;
    inodes.add(String(ino));
    const isContinued = String(ino) === afterInode && Number(afterOffset) <= size;
    const start = isContinued ? Number(afterOffset) : 0;
    const { buffer } = await file.read(Buffer.alloc(size - start), { position: start });
    const wholeLines = buffer.subarray(0, buffer.lastIndexOf("\n") + 1);
    texts.unshift(wholeLines.toString());
    next ??= `${ino}:${start + wholeLines.length}`;
    if (isContinued) break;
  }
  const entries = await latestEntries(texts.join(""), level, after ? Number.POSITIVE_INFINITY : limit);
  return { entries, next: next ?? after ?? "0:0" };
}

async function latestEntries(text: string, level: LogQuery["level"], limit: number): Promise<LogEntry[]> {
  const pause = createTimeSlicer();
  const latestFirst: LogEntry[] = [];
  for (const line of text.split("\n").reverse()) {
    if (latestFirst.length === limit) break;
    await pause();
    const entry = entryIn(line);
    if (entry && LEVELS[entry.level] >= LEVELS[level]) latestFirst.push(entry);
  }
  return latestFirst.reverse();
}

/** Undefined for a line that a full disk has cut short. */
function entryIn(line: string): LogEntry | undefined {
  const { data } = Line.safeParse(jsonOrNothing(line));
  if (!data) return undefined;
  const { level, time, msg, ...details } = data;
  const name = level >= LEVELS.error ? "error" : level >= LEVELS.warn ? "warn" : "info";
  return { at: new Date(time).toISOString(), level: name, message: msg, details };
}
