import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clockOf, DAY, FAKE_CLOCK } from "../support/clock.ts";
import { FRONT, startCluster, WORKER } from "../support/cluster.ts";
import { addCoder, FIRST_COMMIT, ownersFolder, refused, threadOf } from "../support/owners-git.ts";
import { poll } from "../support/poll.ts";
import { shareTandem } from "../support/shared-tandem.ts";
import { slowTest } from "../support/slow-test.ts";
import { startTandem } from "../support/tandem.ts";
import { connect } from "../support/terminal.ts";
import { USUAL_SETTINGS } from "../support/users.ts";

const PER_THREAD = { checkout: "per-thread", mode: "multi-threaded" };
/** Changes whenever anything in the owner's folder or git folder does. */
const FINGERPRINT = "find . -type f -exec sha1sum {} + | sort | sha1sum";
const LINES = "seq 20 >lines; git add .; git commit -qm Lines";

describe.each(USUAL_SETTINGS)("a checkout for each thread, under %s as %s", (backend, user) => {
  const shared = shareTandem({ user, env: { TANDEM_SANDBOX: backend } });

  test("two threads work apart, and each one's changes are merged when the owner says so", async () => {
    using owner = ownersFolder(user);
    await owner.sh(`echo built >.gitignore; ${FIRST_COMMIT}; ${LINES}; echo mine >untracked; echo edit >>file`);
    await owner.sh("git config user.name Owner; git config user.email owner@example.test");
    const before = await owner.sh(FINGERPRINT);
    const agent = await addCoder(shared, { ...PER_THREAD, workspace: owner.project, setup: "echo ran >>built" });
    const [one, two] = ["One", "Two"].map((subject) => threadOf(shared, agent, subject));

    const [first, second] = await Promise.all([
      one.run("sed -i 2s/$/!/ lines; git commit -qam Two; echo new >new; git branch --show-current; ls | xargs"),
      two.run("sed -i 19s/$/?/ lines; git mv file moved; cat moved; git status -s"),
    ]);
    expect(first).toBe(`tandem/thread-${(await one.id()).slice(-8)}\nbuilt file lines new`);
    expect(second).toBe("one\n M lines\nR  file -> moved");
    expect(await one.run("cat built")).toBe("ran");
    expect(await one.changes()).toMatchObject({
      place: "checkout",
      files: [
        { path: "lines", status: "modified", added: 1, removed: 1, diff: "@@ -1,5 +1,5 @@\n 1\n-2\n+2!\n 3\n 4\n 5\n" },
        { path: "new", status: "added", added: 1, removed: 0, diff: "@@ -0,0 +1 @@\n+new\n" },
      ],
    });
    expect(await owner.sh(FINGERPRINT)).toBe(before);

    expect((await one.post("changes/apply")).body).toMatchObject({ branch: "main", files: 2 });
    expect(await owner.sh("git log -2 --format='%an: %s'; git status -s")).toBe(
      "Owner: One\nOwner: Two\n M file\n?? untracked",
    );
    expect((await one.changes()).files).toEqual([]);
    expect(await one.run("git status -s")).toBe("");

    const applied = await owner.sh("git rev-parse HEAD; git status -s; cat lines");
    expect(await two.post("changes/apply")).toMatchObject({ status: 409, body: { conflicts: ["file"] } });
    expect(await owner.sh("git rev-parse HEAD; git status -s; cat lines")).toBe(applied);
    await owner.sh("git commit -qam Edit");
    expect((await two.post("changes/apply")).status).toBe(200);
    expect(await owner.sh("grep '[!?]' lines; cat moved; git status -s; git fsck --strict --no-dangling")).toBe(
      "2!\n19?\none\nedit\n?? untracked",
    );
    expect(await two.run("git status -s; cat new")).toBe("new");
  });
});

describe("a thread's checkout", () => {
  const shared = shareTandem();

  async function begin(owner, spec = {}) {
    const agent = await addCoder(shared, { ...PER_THREAD, workspace: owner.project, ...spec });
    return { agent, thread: threadOf(shared, agent, "Task") };
  }

  test("a conflict is named and changes nothing, and the agent can resolve it by merging", async () => {
    using owner = ownersFolder();
    await owner.sh(FIRST_COMMIT);
    const { agent, thread } = await begin(owner);
    await thread.run("echo agent >file; echo more >more");
    await owner.sh("echo owner >file; echo other >other; git add .; git commit -qm Owner");
    const before = await owner.sh(FINGERPRINT);
    const { revision } = await thread.changes();
    const refusal = await thread.post("changes/apply");
    expect(refusal).toMatchObject({ status: 409, body: { conflicts: ["file"] } });
    expect(refusal.body.error).toContain("both changed file. Nothing was applied.");
    expect(await owner.sh(FINGERPRINT)).toBe(before);

    await thread.run("git add .; git commit -qm Agent; ! git merge -q main");
    expect((await thread.post("changes/apply")).body.error).toContain("middle of a merge");
    await thread.run("echo both >file; git commit -qam Merged");
    expect((await thread.changes()).files.map(({ path }) => path)).toEqual(["file", "more"]);
    expect((await thread.post("changes/apply", { revision })).body.error).toContain(
      "no longer those that you reviewed",
    );
    expect((await shared.tandem.cli(["changes", "apply", agent.name])).stdout).toContain("Applied to 2 files");
    expect(await owner.sh("cat file more other")).toBe("both\nmore\nother");
  });

  slowTest("on another branch of the owner's, only the thread's own changes arrive", async () => {
    using owner = ownersFolder();
    await owner.sh(`${FIRST_COMMIT}; git switch -qc draft; ${LINES}`);
    const { thread } = await begin(owner);
    await thread.run("echo new >new");
    await owner.sh("git switch -q main");
    await thread.post("changes/apply", { message: "Add new" });
    expect(await owner.sh("ls | xargs; git log --format=%s | xargs -d '\n'")).toBe("file new\nAdd new First");
    expect((await thread.changes()).files).toEqual([]);
  });

  slowTest("the agent reaches neither the owner's files nor, unseen, what their tools run", async () => {
    using owner = ownersFolder();
    await owner.sh(`mkdir hooks .claude; echo : >hooks/pre-commit; chmod +x hooks/*; echo {} >.claude/settings.json`);
    await owner.sh(
      `echo .env >.gitignore; ${FIRST_COMMIT}; git config core.hooksPath hooks; echo KEY=1 | tee .env >secret`,
    );
    await owner.sh(
      "git remote add origin https://me:token@forge.test/site; git config http.extraHeader 'X: token'; git config github.token token",
    );
    const { thread } = await begin(owner, { mounts: [{ hostPath: join(owner.project, ".env") }] });
    expect(
      await thread.run(
        `pwd; cat .env; ${refused("cat secret", "git config -l | grep token", "echo x >.claude/settings.json", "echo x >.env")}`,
      ),
    ).toBe(`${owner.project}\nKEY=1`);
    await thread.run(`echo '${owner.payload}' | tee hooks/pre-commit >hooks/pre-push; echo '* -diff' >.gitattributes
      git config filter.x.clean '${owner.payload}; cat'; echo '* filter=x' >>.gitattributes`);
    expect((await thread.changes()).files[1]).toMatchObject({
      kind: "executable",
      diff: expect.stringContaining("+touch"),
    });
    expect(await thread.post("changes/apply")).toMatchObject({
      status: 409,
      body: { protected: ["hooks/pre-commit", "hooks/pre-push"] },
    });
    expect((await thread.post("changes/apply", { force: true })).status).toBe(200);
    expect(existsSync(join(owner.root, "ran"))).toBe(false);
  });

  slowTest("it goes with its thread, but never with unapplied work unasked, and a discard begins afresh", async () => {
    using owner = ownersFolder();
    await owner.sh(FIRST_COMMIT);
    const { tandem } = shared;
    const { agent, thread } = await begin(owner);
    await thread.run("echo work >work; mkdir locked; touch locked/x; chmod 500 locked");
    const id = await thread.id();
    expect((await tandem.cli(["thread", "rm", id])).stderr).toContain("changes to 2 files that have not been applied");

    await owner.sh(LINES);
    expect((await thread.post("changes/discard")).status).toBe(200);
    expect(await thread.run("ls | xargs; echo two >file; git stash -q")).toBe("file lines");
    expect(JSON.stringify(agent.calls.at(-1).body.messages)).toContain("checkout has been discarded");
    expect((await tandem.request("DELETE", `/api/threads/${id}`)).body.unapplied).toContain("stash");
    await thread.run("git stash drop -q; git switch -q --detach; git commit -qm Aside --allow-empty; git switch -q -");
    expect((await tandem.request("DELETE", `/api/threads/${id}`)).body.unapplied).toContain("or on none");

    await tandem.api("DELETE", `/api/threads/${id}?force=true`);
    await poll(() => readdirSync(join(tandem.dataDir, "checkouts"))).not.toContain(id);
  });

  slowTest(
    "an undo there gives converted files their bytes back, and SHA-256 and shallow clones work too",
    async () => {
      using owner = ownersFolder();
      await owner.sh(`git init -q --object-format=sha256 ../full; cd ../full; echo '*.bat eol=crlf' >.gitattributes
      echo run >run.bat; ${FIRST_COMMIT}; ${LINES}; git clone -q --depth 1 file://$PWD ../project`);
      const { thread } = await begin(owner);
      await thread.run("echo kept >>file");
      await thread.run("rm run.bat lines");
      expect((await thread.post("undo")).body.files).toEqual({ restored: ["lines", "run.bat"], left: [] });
      expect(await thread.run("cat -A run.bat; git status -s")).toBe("run^M$\n M file");
      await owner.sh("git commit -qm Later --allow-empty");
      expect((await thread.post("changes/apply")).body).toMatchObject({ files: 1 });
      expect((await thread.post("undo")).body.files).toEqual({ restored: [], left: [] });
      expect((await thread.post("undo")).body.files).toMatchObject({ restored: [], left: [{ path: owner.project }] });
    },
  );

  slowTest(
    "an undo takes back commits and merges too, so that an apply brings neither and deletes nothing",
    async () => {
      using owner = ownersFolder();
      await owner.sh(FIRST_COMMIT);
      const { thread } = await begin(owner);
      await thread.run("echo good >good");
      await owner.sh(LINES);
      await thread.run(
        "echo leak >leak; git add .; git commit -qm Leak; git merge -q main -m Merged; git switch -qc side",
      );
      expect(await thread.changes()).toMatchObject({
        target: "main",
        commits: [{ subject: "Merged" }, { subject: "Leak" }],
        warnings: [expect.stringContaining("switched to side")],
      });
      await thread.post("undo");
      await thread.post("changes/apply");
      expect(await owner.sh("ls | xargs; git log --format=%s --no-merges | sort | xargs")).toBe(
        "file good lines\nFirst Lines Task",
      );
    },
  );

  slowTest("an apply that could get lost, or that git gives up halfway, changes nothing", async () => {
    using owner = ownersFolder();
    await owner.sh(`mkdir gone; touch gone/x; echo 'z filter=down' >.gitattributes; ${FIRST_COMMIT}`);
    const { thread } = await begin(owner);
    await thread.run("echo two >file; rm -r gone; ln -s /tmp gone; mkdir new; touch new/a z");
    const STATE = "git status -sb; find . -path ./.git -prune -o -print | sort; cat file";
    for (const [cause, bring, mend] of [
      ["on no branch", "git switch -q --detach", "git switch -q main"],
      ["in the middle of", "git bisect start", "git bisect reset"],
      [
        "smudge filter",
        "git config filter.down.smudge false; git config filter.down.required true",
        "git config --remove-section filter.down",
      ],
      ["main.lock", "touch .git/refs/heads/main.lock", "rm .git/refs/heads/main.lock"],
    ]) {
      const before = await owner.sh(`${bring} >/dev/null; ${STATE}`);
      expect((await thread.post("changes/apply")).body.error).toContain(cause);
      expect(await owner.sh(STATE)).toBe(before);
      await owner.sh(mend);
    }
    await owner.sh(
      "echo two >file; rm -r gone; ln -s /tmp gone; mkdir new; touch new/a z; git add .; git commit -qm Squashed",
    );
    expect((await thread.post("changes/apply")).body.files).toBe(0);
    expect(await owner.sh("git log --format=%s | xargs")).toBe("Squashed First");
  });

  slowTest("work in a submodule is named, is not applied as a dangling commit, and keeps the thread", async () => {
    using owner = ownersFolder();
    await owner.sh(
      `git init -q ../lib; (cd ../lib; ${FIRST_COMMIT}); git init -q; git submodule add -q ${owner.root}/lib; ${FIRST_COMMIT}`,
    );
    const setup = "git -c protocol.file.allow=always submodule update --init";
    const { thread } = await begin(owner, { setup, mounts: [{ hostPath: join(owner.root, "lib") }] });
    await thread.run("cat lib/file");
    expect((await thread.changes()).warnings).toEqual([]);
    await thread.run("echo edit >>lib/file");
    expect((await shared.tandem.request("DELETE", `/api/threads/${await thread.id()}`)).body.unapplied).toBe(
      "work inside the repository lib",
    );
    await thread.run("git -C lib commit -qam Edit");
    expect((await thread.post("changes/apply")).body.error).toContain("lib is a repository of its own");
  });

  slowTest(
    "it ignores what the owner's git does, opens in a shell, and follows a repository that is moved",
    async () => {
      using owner = ownersFolder();
      await owner.sh(`${FIRST_COMMIT}; echo '*.local' >../ignore; git config core.excludesFile ${owner.root}/ignore`);
      const { agent, thread } = await begin(owner);
      await thread.run("touch env.local work");
      await owner.sh("cp -a . ../moved; rm -rf .git");
      await expect(thread.changes()).rejects.toThrow("has been moved or removed");
      await agent.change({ workspace: join(owner.root, "moved") });
      expect((await thread.changes()).files).toMatchObject([{ path: "work" }]);

      using shell = await connect(shared.tandem, `/terminal/${agent.name}?mode=shell`);
      expect(await shell.run("git -c color.ui=false status -s")).toBe("?? work");
    },
  );

  slowTest("a setup that fails is told to the person and to Claude, and does not run again", async () => {
    using owner = ownersFolder();
    await owner.sh(FIRST_COMMIT);
    const { agent, thread } = await begin(owner, {
      setup: "ln -s / /tandem/session/mcp.json; echo no such package\nfalse\necho goes on",
    });
    await thread.run(":");
    await shared.tandem.api("POST", `/api/threads/${await thread.id()}/reset`);
    await thread.run(":");
    expect(await agent.notices()).toEqual([expect.stringMatching(/failed with exit code 1.*\n\n {4}no such package$/)]);
    expect(JSON.stringify(agent.calls[0].body.messages)).toContain("no such package");
  });

  slowTest(
    "a folder that is no repository is refused, and one without a commit holds the message until it has one",
    async () => {
      using owner = ownersFolder();
      await expect(begin(owner)).rejects.toThrow("is not the top of a git repository");
      await owner.sh("git init -q");
      const { agent } = await begin(owner);
      const id = await agent.send("hi");
      await shared.tandem.until(id, "held");
      expect((await shared.tandem.timeline(id)).message.reason).toContain("has no commit yet");
    },
  );
});

slowTest("old snapshots go, and so do idle checkouts unless they hold work or ignored files", async () => {
  using owner = ownersFolder();
  await owner.sh(`${FIRST_COMMIT}; printf '%s\\n' node_modules '*.log' >.gitignore; git add .; git commit -qm Ignore`);
  await using tandem = await startTandem({
    ...FAKE_CLOCK,
    agents: [{ name: "coder", ...PER_THREAD, workspace: owner.project }],
  });
  const agent = { name: "coder", ask: (message) => tandem.ask("coder", message) };
  const [idle, working, ignoring] = ["Idle", "Working", "Ignoring"].map((subject) =>
    threadOf({ tandem }, agent, subject),
  );
  await Promise.all([
    idle.run(
      "mkdir node_modules; touch node_modules/package; git commit -q --amend --no-edit --date=now; git reset -q --hard @{1}",
    ),
    working.run("echo work >work"),
    ignoring.run("echo results >results.log"),
  ]);
  await tandem.api("POST", "/api/agents/coder/restart");

  await clockOf(tandem).pass(31 * DAY);
  await poll(() => readdirSync(join(tandem.dataDir, "snapshots/stores"))).toEqual([]);
  expect(readdirSync(join(tandem.dataDir, "checkouts"))).toEqual([await working.id(), await ignoring.id()].sort());
  expect((await working.changes()).files).toMatchObject([{ path: "work" }]);
});

slowTest("in a cluster, the node that has a thread's files answers for them", async () => {
  using owner = ownersFolder();
  await owner.sh(FIRST_COMMIT);
  await using cluster = await startCluster({ front: FRONT, desk: WORKER });
  const { front: tandem, desk } = cluster;
  await tandem.define({ name: "coder", ...PER_THREAD, workspace: owner.project, worker: "desk" });
  const agent = { name: "coder", ask: (message) => tandem.ask("coder", message) };
  const thread = threadOf({ tandem }, agent, "Task");
  await thread.run("echo agent >file");
  await owner.sh("echo owner >file");
  expect(await agent.ask({ text: "/diff", subject: "Task" })).toContain("`file` modified, +1 −1");
  expect(await thread.post("changes/apply")).toMatchObject({ status: 409, body: { conflicts: ["file"] } });

  await desk.stop();
  expect((await thread.post("undo")).body.error).toContain("on the node desk, which is down");
  expect((await tandem.request("DELETE", `/api/threads/${await thread.id()}`)).status).toBe(409);
});
