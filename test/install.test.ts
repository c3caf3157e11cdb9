import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants, readFileSync, writeFileSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { get } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pinnedClaude } from "../src/claude/program.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";

const claudeFinding = async (tandem) =>
  (await tandem.api("GET", "/api/doctor")).findings.find(({ check }) => check === "claude");

slowTest("TANDEM_CLAUDE_PATH names the CLI that turns run, and the doctor holds a conversation with it", async () => {
  await using tandem = await startTandem({ env: (home) => ({ TANDEM_CLAUDE_PATH: join(home, "other-claude") }) });
  const path = tandem.env.TANDEM_CLAUDE_PATH;
  const id = await tandem.send("assistant", "held message");
  await tandem.until(id, "held");
  expect((await tandem.timeline(id)).message.reason).toContain(`TANDEM_CLAUDE_PATH is ${path}, which cannot be run`);

  writeFileSync(path, "#!/bin/sh\necho 9.9.9\n", { mode: 0o755 });
  expect(await claudeFinding(tandem)).toMatchObject({ status: "fail", fix: expect.stringContaining("Unset") });

  // A copy that blocked would keep this process from seeing that the daemon has closed an idle connection.
  await copyFile(pinnedClaude(), path, constants.COPYFILE_FICLONE);
  expect(await claudeFinding(tandem)).toMatchObject({ status: "ok", detail: expect.stringContaining("trial") });
  // The trial does not reach the model. The held message may, since it is tried again by itself.
  expect(tandem.model.calls.filter(({ path, text }) => path === "/v1/messages" && text !== "held message")).toEqual([]);
  await tandem.api("POST", "/api/holds/retry");
  await tandem.until(id, "answered");
});

test("a service's unit starts the daemon with the variables and addresses that it was installed with", async () => {
  await using tandem = await startTandem({ start: false, env: { PATH: `${process.env.PATH}:/with space` } });
  const addresses = ["--host", "127.0.0.2", "--public-url", "https://home.test/tandem"];
  const { stdout } = await tandem.cli(["service", "install", "--no-start", ...addresses]);
  const unit = readFileSync(/^Wrote (.*)\.$/m.exec(stdout)[1], "utf8");
  expect(unit).not.toContain(tandem.env.TANDEM_API_KEY);

  const [program, ...args] = JSON.parse(`[${/^ExecStart=(.*)/m.exec(unit)[1].replaceAll('" "', '", "')}]`);
  const PATH = /^Environment="PATH=(.*)"/m.exec(unit)[1];
  const daemon = spawn(program, args, { cwd: "/", env: { HOME: tandem.home, PATH } });
  await using _ = { [Symbol.asyncDispose]: async () => void (daemon.kill() && (await once(daemon, "close"))) };
  const [, port] = /127\.0\.0\.1:(\d+)/.exec((await once(daemon.stdout, "data"))[0]);
  expect((await tandem.cli(["ask", "assistant", "hi"])).stdout).toBe("echo: hi\n");

  const statusFor = async (host) => {
    const [response] = await once(
      get({ host: "127.0.0.2", port, path: "/health", headers: { host }, agent: false }),
      "response",
    );
    return response.resume().statusCode;
  };
  expect(await Promise.all(["127.0.0.2", "home.test", "other.test"].map(statusFor))).toEqual([200, 200, 403]);
});
