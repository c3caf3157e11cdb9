import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { missingPackages } from "../scripts/setup/dependencies.js";
import { planPrograms } from "../scripts/setup/program-plan.js";
import { tally } from "../scripts/tally.js";
import { isRunning, REPO, scratchCheckout } from "./support/checkout.ts";
import { descendantsOf, survivorsOf } from "./support/processes.ts";

describe("npm start", () => {
  const START = ["scripts/start.js", "token"];
  const ENV = { PATH: process.env.PATH };

  /** A checkout whose program is `main`. It has no packages to install, and borrows the bundler. */
  function checkoutOf(main) {
    const checkout = scratchCheckout("bin", "scripts", "tsconfig.json", "vite.config.ts", "src/sandbox/scripts");
    checkout.write("package-lock.json", '{ "packages": {} }');
    for (const name of [".bin", "vite"]) checkout.link(`node_modules/${name}`, join(REPO, "node_modules", name));
    checkout.write("src/cli/main.ts", main);
    for (const worker of [
      "cli/program",
      "claude/heic-decoder",
      "db/sqlite/sqlite-worker",
      "transports/email/mail-worker",
      "vault/markdown/markdown-worker",
    ])
      checkout.write(`src/${worker}.ts`, "");
    checkout.write("web/index.html", "<p>first</p>");
    return { ...checkout, start: (env = {}) => checkout.node(START, { ...ENV, ...env }).ended };
  }

  test("builds once, also when started twice at once, and keeps stdout for the command", async () => {
    using checkout = checkoutOf("console.log(process.argv[2] as string, process.cwd());");
    const runs = await Promise.all([1, 2].map(() => checkout.start({ INIT_CWD: checkout.at("src") })));
    for (const run of runs) expect(run).toMatchObject({ code: 0, stdout: `token ${checkout.at("src")}\n` });
    expect(runs.filter(({ stderr }) => stderr.includes("Building the daemon"))).toHaveLength(1);
    expect(await checkout.start()).toMatchObject({ code: 0, stderr: "" });
  });

  test("rebuilds what is stale, drops the output of deleted files, and keeps the old build on failure", async () => {
    using checkout = checkoutOf('await import("./gone.ts");');
    checkout.write("src/cli/gone.ts", 'console.log("one");');
    const chunks = () => readdirSync(checkout.at("dist/cli")).filter((name) => name.startsWith("gone"));
    expect(await checkout.start()).toMatchObject({ stdout: "one\n" });
    expect(chunks()).toHaveLength(1);

    checkout.write("web/index.html", "<p>second</p>");
    expect((await checkout.start()).stderr.match(/Building .*/g)).toEqual(["Building the web app."]);
    expect(readFileSync(checkout.at("dist/web/index.html"), "utf8")).toContain("second");

    checkout.write("src/cli/main.ts", 'console.log("two");');
    expect(await checkout.start()).toMatchObject({ stdout: "two\n" });
    expect(chunks()).toEqual([]);

    checkout.write("src/cli/main.ts", "console.log(;");
    expect(await checkout.start()).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("main.ts") });
    expect(readFileSync(checkout.at("dist/cli/main.js"), "utf8")).toContain("two");
  });

  test("a failed install leaves the packages that were there", async () => {
    using checkout = checkoutOf("");
    checkout.write("package-lock.json", '{ "packages": { "node_modules/new": { "version": "1.0.0" } } }');
    checkout.write("npm-cli.js", "console.log(process.argv.join(' ')); process.exit(1);");
    const { code, stdout, stderr } = await checkout.start({ npm_execpath: checkout.at("npm-cli.js") });
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr).toMatch(/ ci .*--ignore-scripts --include=dev/);
    expect(existsSync(checkout.at("node_modules/.bin/tsc"))).toBe(true);
  });

  test("npm run dev keeps to its own state, restarts on a change, and leaves nothing after Ctrl-C", async () => {
    const main = (word) => `
      const { PARACHUTE_HOME, TANDEM_DATABASE_URL } = process.env;
      console.log("${word}", process.argv[2], PARACHUTE_HOME, TANDEM_DATABASE_URL);
      setInterval(() => {}, 1000);`;
    using checkout = checkoutOf(main("first"));
    const own = { PARACHUTE_HOME: checkout.at("real"), TANDEM_DATABASE_URL: "postgres://real" };
    using dev = checkout.node(["scripts/dev.js"], { ...ENV, ...own, PORT: "0" });
    await expect.poll(() => dev.output.stdout).toContain(`first --demo ${checkout.at(".dev")} undefined`);
    const daemons = () => descendantsOf(dev.child.pid).filter(({ command }) => command.endsWith("main.js --demo"));

    checkout.write("src/cli/main.ts", main("second"));
    await expect.poll(() => dev.output.stdout).toContain("second --demo");
    expect(daemons()).toHaveLength(1);
    const processes = descendantsOf(dev.child.pid);
    dev.child.kill("SIGINT");
    expect(await dev.ended).toMatchObject({ code: 0 });
    await expect.poll(() => survivorsOf(processes)).toEqual([]);
  });

  test("nothing lingers when npm is killed", async () => {
    using checkout = checkoutOf("setInterval(() => {}, 1000); console.log(process.pid);");
    const asNpm = `child_process.spawn(process.execPath, ${JSON.stringify(START)}, { stdio: "inherit" })`;
    using npm = checkout.node(["-e", asNpm], ENV);
    await expect.poll(() => npm.output.stdout).toContain("\n");
    const daemon = Number(npm.output.stdout);
    expect(isRunning(daemon)).toBe(true);
    npm.child.kill("SIGKILL");
    await expect.poll(() => isRunning(daemon)).toBe(false);
  });
});

test("a package is missing when it is absent or another version, unless it is for another machine", () => {
  const native = { version: "1", optional: true, os: ["linux"], cpu: ["x64"] };
  const locked = {
    "": { version: "0.1.0" },
    same: { version: "1" },
    older: { version: "2" },
    absent: { version: "1" },
    glibc: { ...native, libc: ["glibc"] },
    musl: { ...native, libc: ["musl"] },
    mac: { ...native, os: ["darwin"] },
    optional: { version: "1", optional: true },
  };
  const installed = { same: { version: "1" }, older: { version: "1" } };
  const machine = { os: "linux", cpu: "x64", libc: "glibc" };
  expect(missingPackages(locked, installed, machine)).toEqual(["older", "absent", "glibc"]);
});

describe("system programs", () => {
  const MANAGERS = ["apt-get", "dnf", "pacman", "zypper", "apk", "brew"];
  function plan({ purpose = "run", manager = "apt-get", lacks = ["rg"], ...host }) {
    const has = (command) => (MANAGERS.includes(command) ? command === manager : !lacks.includes(command));
    return planPrograms(purpose, { platform: "linux", isRoot: false, onTerminal: false, has, ...host });
  }

  test.each([
    ["apt-get", "sudo apt-get update && sudo apt-get install -y --no-install-recommends iproute2 util-linux"],
    ["dnf", "sudo dnf install -y iproute util-linux"],
    ["pacman", "sudo pacman -S --needed --noconfirm iproute2 util-linux"],
    ["zypper", "sudo zypper --non-interactive install iproute2 util-linux"],
    ["apk", "sudo apk add iproute2 util-linux"],
    ["unknown", ""],
  ])("the command for %s names each missing package once", (manager, command) => {
    expect(plan({ manager, lacks: ["ip", "nsenter", "prlimit"] }).commands.join(" && ")).toBe(command);
  });

  test("root installs, a person at a terminal is asked, and anyone else is told", () => {
    expect(plan({ manager: "apk", isRoot: true })).toMatchObject({ action: "install", commands: ["apk add ripgrep"] });
    expect(plan({ onTerminal: true }).action).toBe("ask");
    expect(plan({ onTerminal: true, lacks: ["rg", "sudo"] }).action).toBe("tell");
    expect(plan({}).action).toBe("tell");
  });

  test("macOS needs only ripgrep, from a Homebrew that never runs as root", () => {
    const mac = { platform: "darwin", manager: "brew", lacks: ["rg", "bwrap", "ip"], onTerminal: true };
    expect(plan(mac)).toEqual({ action: "ask", missing: ["rg"], commands: ["brew install ripgrep"] });
    expect(plan({ ...mac, isRoot: true }).action).toBe("tell");
  });

  test("the tests need Chromium, under any of its names", () => {
    const names = ["chromium", "chromium-headless-shell", "chromium-browser", "google-chrome"];
    expect(plan({ lacks: names, purpose: "test" }).missing).toEqual(["chromium"]);
    expect(plan({ lacks: ["chromium", "google-chrome"], purpose: "test" })).toBeUndefined();
  });

  test("only the tests need git", () => {
    expect(plan({ lacks: ["git"] })).toBeUndefined();
    expect(plan({ lacks: ["git"], purpose: "test" }).missing).toEqual(["git"]);
  });
});

describe("npm test", () => {
  const file = (status, ...tests) => ({ status, assertionResults: tests.map((status) => ({ status })) });

  test("a file that does not load and a run that fails outside its files both count as failed", () => {
    const files = [file("passed", "passed", "passed"), file("failed", "passed", "failed", "failed"), file("failed")];
    expect(tally(files, false)).toEqual({ passed: 3, failed: 3 });
    expect(tally([file("passed", "passed")], false)).toEqual({ passed: 1, failed: 1 });
    expect(tally([file("passed", "passed")], true)).toEqual({ passed: 1, failed: 0 });
  });

  test("the import table refuses forbidden imports, of types too, and cycles, but lets tests import anything", () => {
    using checkout = scratchCheckout(".dependency-cruiser.js");
    const sources = {
      "src/core/a.ts": "export const a = 1;",
      "src/db/b.ts": 'import { a } from "../core/a.ts"; export const b = a; export type B = 1;',
      "src/cli/allowed.ts": 'import { b } from "../db/b.ts"; b;',
      "src/claude/allowed.test.ts": 'import { b } from "../db/b.ts"; b;',
      "src/claude/value.ts": 'import { b } from "../db/b.ts"; b;',
      "src/http/type.ts": 'import type { B } from "../db/b.ts"; export type C = B;',
      "src/unlisted/new.ts": 'import "../core/a.ts";',
      "src/vault/egg.ts": 'import "./hen.ts";',
      "src/vault/hen.ts": 'import "./egg.ts";',
      "src/auth/uses-fake.ts": 'import "../../test/fake.ts";',
      "test/fake.ts": "export {};",
      "web/allowed.ts": 'import type { a } from "../src/core/a.ts"; export type A = typeof a;',
      "web/value.ts": 'import { a } from "../src/core/a.ts"; a;',
    };
    for (const [name, text] of Object.entries(sources)) checkout.write(name, text);
    const depcruise = [join(REPO, "node_modules/.bin/depcruise"), "src", "web"];
    const { status, stdout } = spawnSync(process.execPath, depcruise, { cwd: checkout.path, encoding: "utf8" });
    expect(stdout.match(/(?<=error\S* )[\w-]+(?=:)/g).sort()).toEqual([
      "folder-without-a-row",
      "imports-of-claude",
      "imports-of-http",
      "no-cycles",
      "no-test-code",
      "web-imports-only-types",
    ]);
    expect(status).not.toBe(0);
  });
});
