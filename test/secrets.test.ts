import { createServer } from "node:https";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { findPrograms } from "../bin/launcher/search-path.js";
import { ensureForgePrograms } from "../scripts/setup/forge.js";
import { branchOf } from "../src/core/checkout.ts";
import { EVERYTHING, startForge } from "./support/forge.ts";
import { listen } from "./support/gateway-rig.ts";
import { scratchFolder, writeFiles } from "./support/scratch.ts";
import { SOAK } from "./support/soak.ts";
import { startTandem } from "./support/tandem.ts";
import { connect } from "./support/terminal.ts";
import { withEtc } from "./support/users.ts";

const ENV = "/api/credentials/env";

let forge: Awaited<ReturnType<typeof startForge>>;
beforeAll(async () => {
  forge = await startForge();
});
afterAll(() => forge?.[Symbol.asyncDispose]());

describe.each(SOAK ? ["bubblewrap", "sandbox-runtime"] : ["bubblewrap"])("under %s", (backend) => {
  let tandem: Awaited<ReturnType<typeof startTandem>>;
  const owned = new AsyncDisposableStack();
  beforeAll(async () => {
    // A name is reached through the proxy, as a public host is, and an address on loopback through a relay.
    const { path: etc } = owned.use(scratchFolder());
    writeFiles(etc, { hosts: "127.0.0.1 localhost forge.test\n" });
    tandem = owned.use(await startTandem({ env: { ...forge.env, TANDEM_SANDBOX: backend }, within: withEtc(etc) }));
  });
  afterAll(() => owned.disposeAsync());

  async function addAgent(name, flags, spec = {}) {
    await tandem.define({ name, egress: [forge.host], ...spec });
    const stored = await tandem.cli(
      ["secret", "set", "TOKEN", "--agent", name, "--for", forge.host, ...flags],
      `${forge.token}\n`,
    );
    expect(stored).toMatchObject({ code: 0, stdout: expect.stringContaining("stays outside the sandbox") });
    return (script) => tandem.ask(name, `RUN (${script}) 2>&1; true`);
  }

  test("git pushes, in a turn and in a shell, with a token that is nowhere inside", async () => {
    const name = `site-${backend}`;
    const url = await forge.createRepository(name);
    const run = await addAgent("pusher", []);

    // A pack of over 1 MB is sent in chunks, after a request that only tries the credential.
    const pushed = await run(
      `git clone -q ${url} site; cd site && head -c 3000000 /dev/urandom >big && git add . && git commit -qm one && GIT_TRACE_CURL=~/trace GIT_TRACE_CURL_NO_DATA=1 GIT_TRACE_REDACT=0 git push -q origin HEAD:main && git rev-parse HEAD`,
    );
    expect(pushed).toContain(await forge.commitOf(name, "main"));
    expect(await run(`curl -sS -H "Authorization: token $TOKEN" https://${forge.host}/api/v1/user`)).toContain(
      '"login":"acme"',
    );

    using shell = await connect(tandem, "/terminal/pusher?mode=shell");
    expect(await shell.run("echo $TOKEN")).toBe("tandem_placeholder_TOKEN");
    // The owner's remote may be one for ssh.
    await shell.run(`git clone -q git@127.0.0.1:acme/${name}.git again && git -C again push -q origin HEAD:shell`);
    expect(await forge.commitOf(name, "shell")).toBe(await forge.commitOf(name, "main"));

    const inside = await shell.run(EVERYTHING);
    expect(inside).toContain(btoa("x-access-token:tandem_placeholder_TOKEN"));
    forge.expectNoToken(inside);
    await run(`(${EVERYTHING}) >found; mv found ~/found`);
    const ofTurn = await shell.run("cat ~/found");
    expect(ofTurn).toContain("CLAUDE_CONFIG_DIR=");
    forge.expectNoToken(ofTurn + tandem.output());

    // The placeholder stays the same, and the warm process still must not go on with the old value.
    await tandem.api("POST", ENV, { channel: "pusher", name: "TOKEN", value: "a revoked token" });
    expect(await run("git -C site fetch")).toContain("Authentication failed");
  });

  test("a limited token pushes the thread's own branch, and git says why it does nothing else", async () => {
    const name = `limited-${backend}`;
    const [url, other] = [await forge.createRepository(name), await forge.createRepository(`other-${backend}`)];
    const run = await addAgent("limited", ["--repository", `acme/${name}`, "--own-branch"], { network: "restricted" });
    await run(`git init -q && git remote add origin ${url} && git commit -q --allow-empty -m one && git tag v1`);
    const [{ id }] = await tandem.sql("select id from threads where channel = 'limited'");
    const own = branchOf(id);

    const tries = {
      [`git push origin HEAD:refs/heads/${own}`]: "[new branch]",
      "git push origin HEAD:refs/heads/main": `-> main (TOKEN pushes only this thread's own branch, ${own})`,
      "git push origin v1": "[remote rejected] v1 -> v1 (TOKEN pushes only",
      [`git push origin :${own}`]: "(TOKEN cannot delete a branch)",
      [`git commit -q --allow-empty -m two; git push origin HEAD:${own} v1`]: "(another ref of this push was refused)",
      [`git push -o repo.private=false origin HEAD:${own}`]: "(TOKEN takes no push options)",
      [`git ls-remote ${other}`]: `remote: TOKEN works only for fetching and pushing acme/${name} with git.`,
      [`curl -sS -u "x:$TOKEN" https://${forge.host}/api/v1/user`]: "TOKEN works only for fetching and pushing",
      [`git fetch origin ${own}`]: "-> FETCH_HEAD",
    };
    const said = (await run(Object.keys(tries).join("; echo =====; "))).split("=====");
    expect(said).toEqual(Object.values(tries).map((words) => expect.stringContaining(words)));
    const first = await forge.commitOf(name, own);
    expect(await forge.refsOf(name)).toEqual({ [`refs/heads/${own}`]: first });

    using shell = await connect(tandem, "/terminal/limited?mode=shell");
    expect(await shell.run("git rev-parse HEAD~")).toBe(first);
    expect(await shell.run(`git push origin HEAD:${own}`)).toContain("this is no thread");

    using claude = await connect(tandem, `/terminal/limited?mode=take-over&threadId=${id}`);
    await claude.say(`RUN git push origin HEAD:${own} 2>&1 | tail -1 | tr . _`, `${first.slice(0, 7)}__`);
    expect(await forge.commitOf(name, own)).toBe(await shell.run("git rev-parse HEAD"));
  });

  test("npm and Node's fetch, and in the soak gh, send a token and see it masked", async () => {
    const token = "npm_made-up-0123456789";
    await using registry = createServer(forge.keys, ({ headers: { authorization = "nobody" } }, response) => {
      const known = authorization.endsWith(` ${token}`);
      response.writeHead(known ? 200 : 401, { "content-type": "application/json", "content-encoding": "gzip" });
      response.end(gzipSync(JSON.stringify({ username: `ada with ${authorization}` })));
    });
    const port = await listen(registry);
    const host = `forge.test:${port}`;
    const masked = "*".repeat(token.length);
    const [npm] = findPrograms("npm", process.env.PATH);
    const programs = [process.execPath, npm, ...(SOAK ? [(await ensureForgePrograms()).gh] : [])];
    const mounts = [...new Set(programs.map((path) => join(path, "../..")))].filter((path) => !/^\/(usr|$)/.test(path));
    const path = mounts.map((folder) => join(folder, "bin"));
    await tandem.define({ name: "publisher", egress: [`127.0.0.1:${port}`], mounts, path });
    await tandem.api("POST", ENV, { channel: "publisher", name: "GH_ENTERPRISE_TOKEN", value: token, hosts: [host] });

    using shell = await connect(tandem, "/terminal/publisher?mode=shell");
    expect(await shell.run(`npm whoami --no-update-notifier --registry https://${host} | cat`)).toContain(
      `ada with Bearer ${masked}`,
    );
    const script = `fetch("https://${host}", { headers: { authorization: "Key " + process.env.GH_ENTERPRISE_TOKEN } }).then((answer) => answer.text()).then(console.log)`;
    expect(await shell.run(`node -e '${script}'`)).toContain(`ada with Key ${masked}`);
    if (SOAK) expect(await shell.run(`GH_HOST=${host} gh api user | cat`)).toContain(`ada with token ${masked}`);
    expect(await shell.run(`curl -sS -u "me:$GH_ENTERPRISE_TOKEN" http://${host}`)).toBe(
      "GH_ENTERPRISE_TOKEN is not sent over plain HTTP. Use https://.",
    );
  });

  test("a new value keeps the hosts, until the owner says otherwise", async () => {
    await tandem.define({ name: "keeper" });
    const secret = { channel: "keeper", name: "KEY" };
    const use = { hosts: ["github.com", "*.example.com:8443"], repository: "acme/site" };
    const hosts = ["https://GitHub.com/", "github.com:443", "*.example.com:8443"];
    await tandem.api("POST", ENV, { ...secret, value: "the first value", hosts, repository: "/acme/site.git" });
    expect((await tandem.api("POST", ENV, { ...secret, value: "the second value" })).use).toEqual(use);
    expect((await tandem.api("GET", ENV)).withHosts).toContainEqual({ ...secret, ...use });
    expect((await tandem.cli(["secret", "list"])).stdout).toMatch(/KEY +keeper +on github.com and .* acme\/site alone/);

    for (const [fields, problem] of [
      [{ hosts: ["github.com/acme"] }, '"hosts[0]" must be a host such as github.com'],
      [{ hosts: ["*.com"] }, '"hosts[0]" must be a host'],
      [{ hosts: ["a.test"], repository: "acme/../api" }, "must be a repository's path"],
      [{ hosts: ["a.test"], ownBranch: true }, '"ownBranch" needs a "repository"'],
      [{ repository: "acme/site" }, '"repository" needs "hosts"'],
      [{ value: "two\nlong lines" }, "must be one line"],
      [{ value: "short" }, "must be one line of 8"],
    ]) {
      const { status, body } = await tandem.request("POST", ENV, { ...secret, value: "the third value", ...fields });
      expect([status, body.error]).toEqual([400, expect.stringContaining(problem)]);
    }

    await tandem.cli(["secret", "set", "KEY", "--agent", "keeper", "--plain"], "in the open");
    using shell = await connect(tandem, "/terminal/keeper?mode=shell");
    expect(await shell.run("echo $KEY $NPM_CONFIG_GLOBALCONFIG")).toBe("in the open");
  });
});
