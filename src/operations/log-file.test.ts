import { appendFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../test/support/scratch.ts";
import { createLogFile, readLog } from "./log-file.ts";

const line = (msg, level = 30) => `${JSON.stringify({ level, time: 0, msg })}\n`;
const ALL = { limit: 100, level: "info" };
const messagesOf = ({ entries }) => entries.map(({ message }) => message);

test("a follower gets each entry once while the files turn over, and only two files stay", async () => {
  using folder = scratchFolder();
  const log = createLogFile(folder.path, 100);
  const written = Array.from({ length: 20 }, (_, at) => `é${at}`);
  const read = [];
  let page = await readLog(folder.path, ALL);
  for (const [at, message] of written.entries()) {
    log.write(line(message));
    if (at % 2 === 0) continue;
    page = await readLog(folder.path, { ...ALL, limit: 1, after: page.next });
    read.push(...messagesOf(page));
  }
  expect(read).toEqual(written);
  expect(readdirSync(folder.path)).toEqual(["daemon.log", "daemon.log.1"]);
  expect(messagesOf(await readLog(folder.path, { ...ALL, limit: 4 }))).toEqual(written.slice(-4));
});

test("the limit counts entries of the level, and a broken or unfinished line is passed over", async () => {
  using folder = scratchFolder();
  appendFileSync(join(folder.path, "daemon.log"), `${line("bad", 50)}{"lev\n${line("fine")}{"level":50`);
  expect(messagesOf(await readLog(folder.path, { limit: 1, level: "warn" }))).toEqual(["bad"]);
});

test("a line that cannot be written fails nothing", () => {
  using folder = scratchFolder();
  expect(() => createLogFile(join(folder.path, "gone")).write(line("lost"))).not.toThrow();
});
