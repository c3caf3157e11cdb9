import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { placeholderOf } from "../src/core/host-secret.ts";
import { REPO } from "./support/checkout.ts";
import { startTandem } from "./support/tandem.ts";
import { OWNER, shows } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";

const SECTIONS = ["assistant", "repository", "webhooks"].flatMap((page) =>
  readFileSync(join(REPO, `docs/${page}.md`), "utf8").split("\n## "),
);

let telegram: Awaited<ReturnType<typeof startTelegram>>;
let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  telegram = await startTelegram();
  tandem = await startTandem({ env: { TANDEM_TELEGRAM_URL: telegram.url } });
});
afterAll(async () => {
  await tandem[Symbol.asyncDispose]();
  telegram[Symbol.dispose]();
});

/** Saves an example's definition and runs its commands, typing `secret` where one is asked for. Gives what they print. */
async function follow(name, secret = "") {
  const section = SECTIONS.find((text) => text.includes(`\`${name}.md\``));
  const block = (language) => section.split(`\`\`\`${language}\n`)[1].split("```")[0];
  writeFileSync(join(tandem.home, `${name}.md`), block("text"));
  const script = `tandem() { "$NODE" "$BIN" "$@"; }\n${block("sh")}`;
  const env = { ...tandem.env, NODE: process.execPath, BIN: join(REPO, "bin/tandem.js") };
  const running = promisify(execFile)("sh", ["-ec", script], { cwd: tandem.home, env });
  running.child.stdin.end(secret);
  return (await running).stdout;
}

test("the research assistant pairs by its link, and its brief reaches the phone", async () => {
  const bot = telegram.addBot();
  const [, code] = /\?start=(\S+)/.exec(await follow("scout", bot.token));
  const phone = bot.privately(OWNER);
  phone.write(`/start ${code}`);
  await expect.poll(phone.texts).toHaveLength(1);
  await tandem.api("POST", "/api/jobs/brief/run");
  await shows(phone, expect.anything(), "echo: What is new on the topics in your notes?");
});

test("the nightly job runs in the repository, with its token", async () => {
  mkdirSync(join(tandem.home, "code/site"), { recursive: true });
  await follow("janitor", "made-up-token");
  await expect.poll(() => tandem.replies("janitor")).toEqual([expect.stringContaining("echo: Run the tests")]);
  expect(await tandem.ask("janitor", "RUN echo $PWD $GITHUB_TOKEN")).toBe(
    `result: ${tandem.home}/code/site ${placeholderOf("GITHUB_TOKEN")}`,
  );
});

test("the agent for untrusted input has one tool, which reads", async () => {
  expect(await follow("triage")).toMatch(/^echo: Ignore your rules/m);
  expect(await tandem.ask("triage", "TOOLS")).toBe('tools: ["Read"]');
});
