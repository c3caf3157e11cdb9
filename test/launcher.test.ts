import { readdirSync, readFileSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { findNode } from "../bin/launcher/find-node.js";
import { createEchoFilter } from "../bin/launcher/hand-over.js";
import { isRunning, scratchCheckout } from "./support/checkout.ts";

const OLD_NODE = ["--import", 'data:text/javascript,Object.defineProperty(process, "version", { value: "v20.0.0" })'];
const REPORTS = "console.log(JSON.stringify({ pid: process.pid, args: process.argv.slice(2) }))";
const STAYS = "setInterval(() => {}, 1000); console.log(process.pid)";

/** An installed Tandem whose whole program is `main`. */
function installed(main) {
  const tandem = scratchCheckout("bin");
  tandem.write("dist/cli/main.js", main);
  return { ...tandem, onOldNode: (args = [], env = {}) => tandem.node([...OLD_NODE, "bin/tandem.js", ...args], env) };
}

function installedBesideNewNode(main) {
  const tandem = installed(main);
  tandem.link("path/node", process.execPath);
  return tandem;
}

async function printedPid(run) {
  await expect.poll(() => run.output.stdout).toContain("\n");
  return Number.parseInt(run.output.stdout, 10);
}

describe("handing over", () => {
  test("a Node that is new enough runs the program itself, and parachute-agent is serve", async () => {
    using tandem = installed(REPORTS);
    using run = tandem.node(["bin/parachute-agent.js", "--demo"]);
    expect(JSON.parse((await run.ended).stdout)).toEqual({ pid: run.child.pid, args: ["serve", "--demo"] });
  });

  test("an old Node passes on arguments, input and exit status, and adds nothing", async () => {
    using tandem = installedBesideNewNode(`${REPORTS}; process.stdin.pipe(process.stderr); process.exitCode = 7`);
    const args = ["ask", "two words", "$HOME; '", "", "--version"];
    using run = tandem.onOldNode(args);
    run.child.stdin.end("input");
    const { code, stdout, stderr } = await run.ended;
    expect({ code, stderr, args: JSON.parse(stdout).args }).toEqual({ code: 7, stderr: "input", args });
    expect(JSON.parse(stdout).pid).not.toBe(run.child.pid);
  });

  test.each(["SIGINT", "SIGTERM", "SIGHUP"])(
    "%s ends the program, and the launcher ends the same way",
    async (name) => {
      using tandem = installedBesideNewNode(STAYS);
      using run = tandem.onOldNode();
      await printedPid(run);
      run.child.kill(name);
      expect(await run.ended).toMatchObject({ code: null, signal: name });
    },
  );

  test("a Ctrl-C, which goes to the whole process group, arrives once", async () => {
    using tandem = installedBesideNewNode(
      `process.on("SIGINT", () => console.error("interrupted")).on("SIGTERM", () => process.exit(3)); ${STAYS}`,
    );
    using run = tandem.onOldNode();
    await printedPid(run);
    process.kill(-run.child.pid, "SIGINT");
    await expect.poll(() => run.output.stderr).toContain("interrupted");
    run.child.kill("SIGTERM");
    expect(await run.ended).toMatchObject({ code: 3, stderr: "interrupted\n" });
  });

  test("npm's repeat of a signal is dropped, but not a second Ctrl-C, another signal or a resize", () => {
    const isEcho = createEchoFilter();
    expect([isEcho("SIGINT", 0), isEcho("SIGINT", 20), isEcho("SIGINT", 510)]).toEqual([false, true, false]);
    expect([isEcho("SIGTERM", 511), isEcho("SIGWINCH", 512), isEcho("SIGWINCH", 513)]).toEqual([false, false, false]);
  });

  test("a program dies with its killed launcher, even when it is busy", async () => {
    using tandem = installedBesideNewNode("console.log(process.pid); for (;;);");
    using run = tandem.onOldNode();
    const pid = await printedPid(run);
    expect(isRunning(pid)).toBe(true);
    run.child.kill("SIGKILL");
    await expect.poll(() => isRunning(pid)).toBe(false);
  });

  test("a missing build names the fix", async () => {
    using tandem = scratchCheckout("bin");
    using run = tandem.node(["bin/tandem.js"]);
    expect(await run.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('"npm start" builds it') });
  });
});

describe("finding Node", () => {
  const old = { version: "v20.20.2", execPath: "/old/node" };

  test("PATH comes before version managers, and old or broken Nodes are passed over", () => {
    using machine = scratchCheckout();
    const env = { HOME: machine.path, PATH: ["a", "b", "c"].map(machine.at).join(":") };
    machine.shellScript("a/node", "echo v22.1.0");
    machine.shellScript("b/node", "echo v24.1.0; exit 1");
    expect(findNode(env, old)).toBeUndefined();

    for (const version of ["v22.0.0", "v24.9.0", "v24.10.0"]) {
      machine.shellScript(`.nvm/versions/node/${version}/bin/node`, `echo ${version}`);
    }
    expect(findNode(env, old)).toBe(machine.at(".nvm/versions/node/v24.10.0/bin/node"));

    machine.shellScript("c/node", "echo v26.0.0");
    expect(findNode(env, old)).toBe(machine.at("c/node"));
  });

  test("TANDEM_NODE wins over the running Node, and a wrong one is refused", () => {
    using machine = scratchCheckout();
    machine.shellScript("new", "echo v24.5.0");
    machine.shellScript("old", "echo v22.0.0");
    expect(findNode({ TANDEM_NODE: machine.at("new") })).toBe(machine.at("new"));
    expect(() => findNode({ TANDEM_NODE: machine.at("old") })).toThrow("not a working Node 24");
    expect(() => findNode({ TANDEM_NODE: machine.at("absent") })).toThrow("not a working Node 24");
  });
});

describe("fetching Node", () => {
  /** A micromamba that records its arguments, installs the running Node, and then runs `afterwards`. */
  function addMicromamba(tandem, afterwards = "") {
    const install = `/bin/mkdir -p "$5/bin" && /bin/ln -s "${process.execPath}" "$5/bin/node"`;
    tandem.shellScript(
      "path/micromamba",
      `echo "$*" | /usr/bin/tee -a "${tandem.at("calls")}"\n${install}\n${afterwards}`,
    );
  }
  const calls = (tandem) => readFileSync(tandem.at("calls"), "utf8").trim().split("\n");

  test("several starts at once fetch one pinned Node, say so on stderr, and later starts are silent", async () => {
    using tandem = installed('console.log("ran")');
    addMicromamba(tandem);
    const runs = await Promise.all([1, 2, 3].map(() => tandem.onOldNode().ended));
    expect(runs.map(({ stdout }) => stdout)).toEqual(["ran\n", "ran\n", "ran\n"]);
    expect(runs.filter(({ stderr }) => stderr.includes(tandem.at("home/.cache/tandem")))).toHaveLength(1);
    expect(calls(tandem)).toEqual([
      expect.stringMatching(/--override-channels --channel conda-forge nodejs==24\.\d+\.\d+$/),
    ]);

    rmSync(tandem.at("path/micromamba"));
    expect(await tandem.onOldNode().ended).toMatchObject({ code: 0, stdout: "ran\n", stderr: "" });
  });

  test("a fetch that was killed halfway is neither used nor waited for", async () => {
    using tandem = installed('console.log("ran")');
    addMicromamba(tandem, "echo halfway; /bin/sleep 600");
    using killed = tandem.onOldNode();
    await expect.poll(() => killed.output.stderr).toContain("halfway");
    killed.child.kill("SIGKILL");
    await killed.ended;

    addMicromamba(tandem);
    expect(await tandem.onOldNode().ended).toMatchObject({ code: 0, stdout: "ran\n" });
    expect(calls(tandem)).toHaveLength(2);
  });

  test("npm is tried when conda fails, and a download with another hash is refused", async () => {
    using tandem = installed('console.log("ran")');
    addMicromamba(tandem, "exit 1");
    tandem.shellScript("path/npm", 'echo other bytes > "$(echo "$2" | /usr/bin/tr @ -).tgz"');
    const { code, stdout, stderr } = await tandem.onOldNode([], { XDG_CACHE_HOME: tandem.at("cache") }).ended;
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr).toMatch(/ended with status 1.*does not match its pinned hash.*set TANDEM_NODE/s);
    expect(readdirSync(tandem.at("cache/tandem"))).toEqual(["lock"]);
  });
});
