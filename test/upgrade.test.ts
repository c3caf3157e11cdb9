import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { REPO, scratchCheckout } from "./support/checkout.ts";
import { slowTest } from "./support/slow-test.ts";
import { SOAK } from "./support/soak.ts";
import { spawnTandem, startTandem } from "./support/tandem.ts";

/** An install of its own, with a daemon that runs as users' do. Its packages are links that an upgrade can take away. */
async function startInstalled(env = {}, options = {}) {
  const install = scratchCheckout("bin", "dist/cli", "dist/web");
  mkdirSync(install.at("node_modules/@anthropic-ai"), { recursive: true });
  const packages = ["", "@anthropic-ai"].flatMap((scope) =>
    readdirSync(join(REPO, "node_modules", scope)).map((name) => join("node_modules", scope, name)),
  );
  for (const path of packages.filter((one) => !one.endsWith("@anthropic-ai"))) {
    if (!path.includes("claude-code-")) symlinkSync(join(REPO, path), install.at(path));
    else execFileSync("sh", ["-c", 'cp -al "$0" "$1" || cp -a "$0" "$1"', join(REPO, path), install.at(path)]);
  }
  const tandem = await startTandem({
    ...options,
    install: install.path,
    env: { TANDEM_RUN_IN_PLACE: undefined, ...env },
  });
  return {
    tandem,
    install,
    [Symbol.asyncDispose]: () => tandem[Symbol.asyncDispose]().finally(install[Symbol.dispose]),
  };
}

const restartFinding = async (tandem) => (await tandem.api("GET", "/api/version")).findings[0];

/** Also shows that no package needs one that it does not declare. */
async function loadEveryPackage({ dataDir }, install, { dependencies }) {
  const [copy] = readdirSync(join(dataDir, "program"));
  const names = Object.keys(dependencies)
    .filter((name) => name !== "@anthropic-ai/claude-code")
    // This one has no main entry.
    .map((name) => (name === "discord-api-types" ? `${name}/v10` : name));
  const script = ["reflect-metadata", ...names].map((name) => `await import("${name}");`).join("");
  // While this thread is blocked, it would not notice that the daemon closes an idle connection.
  await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], {
    cwd: join(dataDir, "program", copy, install.path),
  });
}

async function survivesUpgrade(env) {
  await using started = await startInstalled(env);
  const { tandem, install } = started;
  expect(await restartFinding(tandem)).toMatchObject({ status: "ok" });

  // Nothing of the old version is left, and nothing has been used yet.
  const manifest = JSON.parse(readFileSync(install.at("package.json"), "utf8"));
  for (const name of ["dist", "node_modules", "package.json"]) rmSync(install.at(name), { recursive: true });
  install.write("package.json", JSON.stringify({ ...manifest, version: "99.0.0" }));

  const image = {
    name: "chat.png",
    mimeType: "image/png",
    base64: readFileSync(join(REPO, "docs/chat.png"), "base64"),
  };
  expect(await tandem.ask("assistant", { text: "TOOL mcp__tandem__vault-info {}", files: [image] })).toContain(
    '"access"',
  );
  expect(tandem.model.calls[0].json).toContain('"type":"image"');
  if (SOAK) await loadEveryPackage(tandem, install, manifest);
  const [, script] = /<script[^>]* src="([^"]+)"/.exec(await tandem.api("GET", "/app/"));
  for (const path of [`/app/${script}`, "/metrics", "/api/backup"]) await tandem.api("GET", path);

  const due = { check: "version", status: "warn", detail: expect.stringContaining("99.0.0 is installed") };
  expect(await restartFinding(tandem)).toMatchObject(due);
  const { findings } = await tandem.api("GET", "/api/doctor");
  expect(findings).toContainEqual(expect.objectContaining(due));
  expect(findings.filter(({ status }) => status === "fail")).toEqual([]);

  await tandem.stop();
  expect(readdirSync(join(tandem.dataDir, "program"))).toEqual([]);
}

test("a daemon whose install is replaced keeps its tools, its Claude Code, its packages and its web app", () =>
  survivesUpgrade());
slowTest("the same under sandbox-runtime", () => survivesUpgrade({ TANDEM_SANDBOX: "sandbox-runtime" }));

slowTest("a rebuild makes a restart due, which also clears away what a killed daemon left", async () => {
  await using started = await startInstalled();
  const { tandem, install } = started;
  const page = `${readFileSync(install.at("dist/web/index.html"), "utf8")}<!-- rebuilt -->`;
  renameSync(install.at("dist/web/index.html"), install.at("old.html"));
  install.write("dist/web/index.html", page);
  expect(await restartFinding(tandem)).toMatchObject({ status: "warn", fix: expect.stringContaining("Restart") });
  expect(await tandem.api("GET", "/app/")).not.toContain("rebuilt");

  await tandem.restart("SIGKILL");
  expect(await restartFinding(tandem)).toMatchObject({ status: "ok" });
  expect(await tandem.api("GET", "/app/")).toContain("rebuilt");
  expect(readdirSync(join(tandem.dataDir, "program"))).toHaveLength(1);
});

slowTest(
  "beside a worker, doctor says that a restart is due, and no command migrates the database under it",
  async () => {
    await using started = await startInstalled(
      { TANDEM_NODE_NAME: "beta" },
      { command: "worker", database: "postgres" },
    );
    const { tandem, install } = started;
    const run = (...words) => spawnTandem(tandem.env, words, { install: install.path }).ended;
    expect((await run("doctor")).stdout).toMatch(/✓ version .* as it is installed/);
    expect((await run("nodes")).stderr).toContain("A worker is running");

    install.write("package.json", `${readFileSync(install.at("package.json"), "utf8")}\n`);
    tandem.sql("delete from migrations where version > 1");
    const refusal = "An older Tandem is still running (node beta)";
    const { stdout } = await run("doctor");
    expect(stdout).toContain("a restart is due");
    expect(stdout).toContain(refusal);
    expect(await run("token", "list")).toMatchObject({ code: 1, stderr: expect.stringContaining(refusal) });
  },
);

test("a newer command does not migrate the database under an older daemon", async () => {
  await using tandem = await startTandem({ start: false, database: "sqlite" });
  mkdirSync(tandem.dataDir, { recursive: true });
  writeFileSync(
    join(tandem.dataDir, "daemon.json"),
    JSON.stringify({ pid: process.pid, url: tandem.model.url, token: "old" }),
  );
  expect(await tandem.cli(["token", "list"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Restart it first"),
  });
  expect(readdirSync(tandem.dataDir)).toEqual(["daemon.json"]);
});
