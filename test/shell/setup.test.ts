import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { API_KEY } from "../support/model.ts";
import { onTerminal, withPrograms } from "../support/pty.ts";
import { slowTest } from "../support/slow-test.ts";
import { spawnTandem, startTandem } from "../support/tandem.ts";
import { startTelegram } from "../support/telegram/server.ts";

const [CTRL_C, CTRL_D, UP] = ["\x03", "\x04", "\x1b[A"];
const [KEY, APP, SERVICE, LAST] = ["Paste an API key", "from a chat app", "as a service", "runs until Ctrl-C"];
const NO_KEY = { TANDEM_API_KEY: undefined };

/** Stands in for systemd, which a test must not ask to keep anything. It runs the unit's own command, in a bare environment. */
const SYSTEMCTL = `
case $2 in
  restart)
    [ -e "$HOME/refuse" ] && { echo refused >&2; exit 1; }
    eval "set -- $(sed -n 's/^ExecStart=//p' "$HOME/.config/systemd/user/tandem.service")"
    setsid env -i HOME="$HOME" PATH="$PATH" "$@" </dev/null >/dev/null 2>&1 &
    echo $! >"$HOME/service.pid" ;;
  disable)
    pid=$(cat "$HOME/service.pid" 2>/dev/null) && rm "$HOME/service.pid" && kill "$pid" &&
      while [ -e "$HOME/.parachute/agent/tandem/daemon.json" ]; do sleep 0.1; done
    exit 0 ;;
  status) kill -0 "$(cat "$HOME/service.pid")" ;;
esac`;

async function newMachine(variables = {}) {
  const tandem = await startTandem({ start: false, database: "sqlite", env: variables });
  const env = withPrograms(tandem.env, { systemctl: SYSTEMCTL, loginctl: "true" });
  const cli = (...words) => spawnTandem(env, words).ended;
  return {
    ...{ tandem, env, cli, unit: join(tandem.home, ".config/systemd/user/tandem.service") },
    async [Symbol.asyncDispose]() {
      if (existsSync(join(tandem.home, "service.pid"))) await cli("service", "uninstall");
      await tandem[Symbol.asyncDispose]();
    },
  };
}

test("a first start on a terminal takes a key and a bot, and then answers", async () => {
  using telegram = await startTelegram();
  const bot = telegram.addBot();
  await using machine = await newMachine({ ...NO_KEY, TANDEM_TELEGRAM_URL: telegram.url });
  await using start = onTerminal(machine.env, "exec tandem");
  await start.at(KEY, `${API_KEY}\r`);
  for (const token of ["1:wrong", bot.token]) {
    // Telegram is the last of the list.
    await start.at("● Not now", `${UP}\r`);
    await start.at("Bot token. In Telegram", `${token}\r`);
  }
  await start.at("https://t.me/");
  expect(start.text()).toContain("does not accept “Bot token”");
  await start.at(SERVICE, "\r");
  await start.at(LAST);
  expect(await machine.cli("ask", "assistant", "hi")).toMatchObject({ stdout: "echo: hi\n" });
  start.type(CTRL_C);
  expect(await start.exited).toBe(0);
  expect([API_KEY, bot.token].filter((secret) => start.text().includes(secret))).toEqual([]);
  expect(existsSync(machine.unit)).toBe(false);
});

slowTest("each offer can be skipped, and is made once, and never in the background or without a terminal", async () => {
  await using machine = await newMachine(NO_KEY);
  await machine.tandem.start();
  expect((await machine.tandem.stop()).stderr).not.toContain(KEY);
  {
    await using shell = onTerminal(machine.env, "exec bash --norc");
    shell.type("tandem &\r");
    await shell.at("Sign in with");
    expect(await machine.cli("doctor")).toMatchObject({ stdout: expect.stringContaining("is listening") });
    shell.type("kill %1\r");
    await shell.at("has stopped");
    expect(shell.text()).not.toContain(KEY);
  }
  await using first = onTerminal(machine.env, "exec tandem");
  for (const question of [KEY, APP, SERVICE]) await first.at(question, "\r");
  await first.at(LAST, CTRL_C);
  await first.exited;

  await using second = onTerminal(machine.env, "exec tandem");
  await second.at("Sign in with");
  await machine.cli("doctor");
  second.type(CTRL_C);
  expect([await second.exited, second.text().includes(KEY)]).toEqual([0, false]);
});

slowTest("a signal stops a daemon that waits at a question", async () => {
  await using machine = await newMachine(NO_KEY);
  await using start = onTerminal(machine.env, "exec tandem");
  await start.at(KEY);
  process.kill(JSON.parse(readFileSync(join(machine.tandem.dataDir, "daemon.json"), "utf8")).pid);
  expect(await start.exited).toBe(0);
});

slowTest("a first start hands over to the service, which the doctor can start again", async () => {
  await using machine = await newMachine();
  await using start = onTerminal(machine.env, "exec tandem");
  await start.at(APP, "\r");
  await start.at(SERVICE, "y");
  expect(await start.exited).toBe(0);
  expect(await machine.cli("ask", "assistant", "hi")).toMatchObject({ stdout: "echo: hi\n" });

  await using doctor = onTerminal(machine.env, "systemctl --user disable; tandem doctor --fix");
  await doctor.at("Start the service?", "y");
  expect(await doctor.exited).toBe(0);
  expect(await machine.cli("status")).toMatchObject({ code: 0 });
});

slowTest("if the service does not start, nothing of it stays, and the daemon goes on in the terminal", async () => {
  await using machine = await newMachine();
  writeFileSync(join(machine.tandem.home, "refuse"), "");
  await using start = onTerminal(machine.env, "exec tandem");
  await start.at(APP, "\r");
  await start.at(SERVICE, "y");
  await start.at("goes on in this terminal");
  await start.at("Sign in with");
  expect(existsSync(machine.unit)).toBe(false);
  expect(await machine.cli("ask", "assistant", "hi")).toMatchObject({ stdout: "echo: hi\n" });
  start.type(CTRL_C);
  expect(await start.exited).toBe(0);
});

slowTest("doctor --fix changes nothing unasked, and on a yes takes a key and restores a damaged database", async () => {
  await using machine = await newMachine(NO_KEY);
  expect(await machine.cli("doctor", "--fix")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Nothing was changed.*credential operator/s),
  });
  await using first = onTerminal(machine.env, "exec tandem doctor --fix");
  await first.at("credential operator now?", "y");
  await first.at(KEY, `${API_KEY}\r`);
  expect(await first.exited).toBe(0);

  await machine.cli("backup");
  const database = join(machine.tandem.dataDir, "tandem.db");
  writeFileSync(database, "damaged");
  for (const [answer, code] of [
    ["\r", 1],
    [CTRL_D, 1],
    ["y", 0],
  ]) {
    expect(readFileSync(database, "utf8")).toBe("damaged");
    await using doctor = onTerminal(machine.env, "exec tandem doctor --fix");
    await doctor.at("Restore the backup", answer);
    expect(await doctor.exited).toBe(code);
  }
});

slowTest("doctor --fix installs a program that the sandbox lacks", async () => {
  await using machine = await newMachine();
  const bin = join(machine.tandem.home, "bin");
  const standIns = {
    sudo: 'shift; exec "$@"',
    "apt-get": `case "$*" in *bubblewrap*) ln -s /usr/bin/bwrap ${bin};; esac`,
  };
  const env = { ...withPrograms(machine.env, standIns), PATH: bin };
  for (const name of new Set(readdirSync("/usr/bin")).difference(new Set(["bwrap", ...readdirSync(bin)])))
    symlinkSync(join("/usr/bin", name), join(bin, name));
  await using doctor = onTerminal(env, "exec tandem doctor --fix");
  await doctor.at("✗ sandbox");
  await doctor.at("Install bwrap, with", "y");
  await doctor.at("✓ sandbox");
  expect(await doctor.exited).toBe(0);
});
