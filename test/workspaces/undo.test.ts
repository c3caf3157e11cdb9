import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { addCoder, FIRST_COMMIT, ownersFolder, threadOf } from "../support/owners-git.ts";
import { poll } from "../support/poll.ts";
import { mount } from "../support/sandbox-host.ts";
import { shareTandem } from "../support/shared-tandem.ts";
import { slowTest } from "../support/slow-test.ts";
import { startTandem } from "../support/tandem.ts";
import { USUAL_SETTINGS } from "../support/users.ts";

/** Every path with its kind and permissions, and every file's bytes. */
const STATE = "find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec sha1sum {} + | sort";
const summary = ({ files }) => files.map(({ status, path }) => `${status} ${path}`);

describe.each(USUAL_SETTINGS)("/undo, under %s as %s", (backend, user) => {
  const shared = shareTandem({ user, env: { TANDEM_SANDBOX: backend } });

  test("it puts back what commands did in a folder without git, byte for byte, and tells the agent", async () => {
    using owner = ownersFolder(user);
    await owner.sh(`
      printf 'a\\r\\nb\\r\\n' >dos.txt; echo '* text=auto' >.gitattributes; echo .env >.gitignore
      echo KEY=1 >.env; chmod 600 .env; head -c 3000000 /dev/urandom >photo; ln -s dos.txt link
      mkdir -p docs vendor/lib; echo text >'docs/ä "b"'; echo x >becomes-folder; echo run >run; chmod 700 docs; chmod 664 dos.txt
      cd vendor/lib; ${FIRST_COMMIT}`);
    const before = await owner.sh(STATE);
    const agent = await addCoder(shared, { workspace: owner.project });
    const thread = threadOf(shared, agent);
    await thread.run(`
      echo c >>dos.txt; rm .env photo becomes-folder; ln -sf run link; mv docs papers; chmod +x run
      mkdir -p becomes-folder new/deep; touch becomes-folder/x new/deep/y; echo two >vendor/lib/file`);
    const changes = await thread.changes();
    expect(summary(changes)).toEqual([
      ...["deleted becomes-folder", "added becomes-folder/x", "modified dos.txt", "modified link", "added new/deep/y"],
      ...['renamed papers/ä "b"', "deleted photo", "modified run", "modified vendor/lib/file"],
    ]);
    expect(changes).toMatchObject({ place: "in-place", warnings: [".env has changed too. Git ignores it."] });

    const reply = await agent.ask("/undo");
    expect(reply).toMatch(/^Undid the turn.*- `dos.txt`.*That turn used `Bash`/s);
    expect(await owner.sh(STATE)).toBe(before);
    expect((await thread.changes()).files).toEqual([]);
    await agent.ask("hi");
    expect(JSON.stringify(agent.calls.at(-1).body.messages)).toContain("Undid the turn");
    expect(await agent.ask("/undo")).toBe("There is nothing to undo in this thread.");
  });
});

describe("a turn's changes", () => {
  const shared = shareTandem();

  test("the owner's edits stay, whether made before, during or after the turn", async () => {
    using owner = ownersFolder();
    await owner.sh(`${FIRST_COMMIT}; echo before >>file; echo a >later; echo a | tee gone >during`);
    const agent = await addCoder(shared, { workspace: owner.project, permissions: "ask" });
    const id = await agent.send("RUN echo agent | tee -a file later >new");
    const pending = async () => (await shared.tandem.api("GET", "/api/approvals")).approvals.length;
    await poll(pending).toBe(1);
    await owner.sh("echo owner | tee -a file >>during; rm gone");
    await agent.ask("/allow");
    await shared.tandem.outcome(id);
    await owner.sh("echo owner >>later");

    const { files } = (await threadOf(shared, agent).post("undo")).body;
    expect(files).toEqual({
      restored: ["file", "new"],
      copies: [expect.any(String)],
      left: [
        ...["during", "file", "gone"].map((path) => ({
          path,
          reason: expect.stringContaining("none of the agent's tools"),
        })),
        { path: "later", reason: "It has been edited since." },
      ],
    });
    expect(await owner.sh("ls | xargs; cat file during later | xargs")).toBe(
      "during file later\none before owner a owner a agent owner",
    );
  });

  test("an edit that the owner makes while a command runs is taken back with it, and kept in a copy", async () => {
    using owner = ownersFolder();
    await owner.sh("echo one >essay");
    const agent = await addCoder(shared, { workspace: owner.project });
    const id = await agent.send(
      "RUN echo '* export-ignore' >.gitattributes; until grep -q owner essay; do sleep 0.05; done",
    );
    await poll(() => owner.sh("ls -A")).toContain(".gitattributes");
    await owner.sh("echo owner >>essay");
    await shared.tandem.outcome(id);

    const [, copy] = /kept for 30 days in `(.*?)`/.exec(await agent.ask("/undo"));
    await shared.tandem.api("DELETE", `/api/threads/${await threadOf(shared, agent).id()}`);
    expect(await owner.sh(`cat essay; tar -xOf ${copy} essay`)).toBe("one\none\nowner");
  });

  slowTest("in the owner's repository a switch of branch is taken back, and a commit is said to stay", async () => {
    using owner = ownersFolder();
    await owner.sh(FIRST_COMMIT);
    const agent = await addCoder(shared, { workspace: owner.project });
    await agent.run("echo two >file; git commit -qam Two");
    await agent.run("git switch -qc draft; git rm -q file; git commit -qm Gone");
    expect(await agent.ask("/undo")).not.toContain("Not taken back");
    expect(await owner.sh("git status -sb; git log --format=%s draft | xargs")).toBe("## main\nGone Two First");
    expect(await agent.ask("/undo")).toContain("`.git`: Commits stay");
    expect(await agent.run("git status -sb")).toBe("## main\n M file");
  });

  test("what no snapshot has is never deleted, and is named", async () => {
    using owner = ownersFolder();
    await owner.sh(
      "printf 'data/\ncache/\n' >.gitignore; mkdir data cache; echo only | tee data/a >cache/b; truncate -s 30M big; sleep 0.05",
    );
    const agent = await addCoder(shared, { workspace: owner.project });
    await agent.run("rm .gitignore; mv cache/b moved; rm big");
    const reply = await agent.ask("/undo");
    expect(reply).toContain("`big`: It is over 25 MB");
    expect(reply).toContain("`moved`: It was moved here");
    expect(await owner.sh("cat data/a moved .gitignore | xargs")).toBe("only only data/ cache/");
  });

  test("a folder that is too large is said to be, and its turn goes ahead", async () => {
    using owner = ownersFolder();
    await owner.sh("for n in $(seq 45); do truncate -s 24M $n; done");
    const agent = await addCoder(shared, { workspace: owner.project });
    await agent.run("rm 1");
    expect(await agent.ask("/undo")).toMatch(/^Nothing of the turn.*over 100,000 files or 1 GB/s);
  });

  test("each turn has its own, also in mounts and notes, and undoing goes back turn by turn", async () => {
    using owner = ownersFolder();
    const { tandem } = shared;
    const agent = await addCoder(shared, { mounts: [mount(owner.project, "rw")] });
    const thread = threadOf(shared, agent);
    await thread.run("echo one >own");
    const note = JSON.stringify({ path: `Plans/${agent.name}`, content: "A plan" });
    const id = await agent.send(
      `STEPS RUN echo two >>own; touch ${owner.project}/made | TOOL mcp__tandem__create-note ${note}`,
    );
    await tandem.outcome(id);
    await agent.ask("Thanks");

    expect(summary(await thread.changes(`message=${id}`)).sort()).toEqual([
      `added ${owner.project}/made`,
      "modified own",
    ]);
    expect(await agent.ask("/diff")).toMatch(/^2 files changed in place \(\+2 −0\):.*- `own` added, \+2 −0/s);
    expect((await tandem.cli(["changes", agent.name])).stdout).toContain(
      "--- /dev/null\n+++ b/own\n@@ -0,0 +1,2 @@\n+one\n+two\n",
    );

    expect(await agent.ask("/undo")).toContain("1 note back as before.");
    expect(await tandem.notes(`path_prefix=Plans/${agent.name}`)).toEqual([]);
    expect(existsSync(join(owner.project, "made"))).toBe(false);
    expect((await thread.changes()).files).toMatchObject([{ path: "own", added: 1 }]);
    expect((await tandem.cli(["changes", "undo", agent.name])).stdout).toBe(
      "restored own\nPut back 1 file and 0 notes.\n",
    );
    expect((await thread.post("changes/apply")).body.error).toContain("changes its folders in place");
  });

  test("a discard takes back the whole thread, and neither it nor an undo runs beside a turn", async () => {
    using owner = ownersFolder();
    await owner.sh(FIRST_COMMIT);
    const agent = await addCoder(shared, { workspace: owner.project });
    const thread = threadOf(shared, agent);
    await thread.run("echo two >>file");
    async function meanwhile() {
      for (const action of ["undo", "changes/discard"])
        expect((await thread.post(action)).body.error).toContain("still at work");
    }
    await agent.runAround(owner, { meanwhile, after: "echo three >>file; touch new" });
    expect((await thread.post("changes/discard")).body).toMatchObject({ restored: ["file", "new"], left: [] });
    expect(await owner.sh("git status -s")).toBe("");
  });
});

slowTest("a turn that a crash cut off can be undone, and the copies go with the thread", async () => {
  using owner = ownersFolder();
  await owner.sh("echo precious >file");
  await using tandem = await startTandem({ agents: [{ name: "coder", workspace: owner.project }] });
  const id = await tandem.send("coder", "RUN if [ -e file ]; then rm file; sleep 600; fi");
  await poll(() => existsSync(join(owner.project, "file"))).toBe(false);
  await tandem.stop("SIGKILL");
  // Until just after the last heartbeat, a change counts as the command's.
  await owner.sh("sleep 1.1; echo mine >notes");
  await tandem.start();
  const { message } = await tandem.outcome(id);
  await tandem.ask("coder", "/undo");
  expect(await owner.sh("cat file notes")).toBe("precious\nmine");

  await tandem.api("DELETE", `/api/threads/${message.threadId}`);
  expect(readdirSync(join(tandem.dataDir, "snapshots/stores"))).toEqual([]);
});
