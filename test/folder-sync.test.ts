import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { expect } from "vitest";
import { FRONT, startCluster, WORKER } from "./support/cluster.ts";
import { addMember } from "./support/people.ts";
import { poll } from "./support/poll.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";

slowTest("each audience's files outlive a killed node, and go with their person", async () => {
  await using cluster = await startCluster({ front: FRONT, one: WORKER, two: { ...WORKER, start: false } });
  const { front, one, two, model } = cluster;
  const ada = await addMember(front, "Ada");
  await front.ask(
    "assistant",
    "RUN git init -q; echo mine > f; git add f; git commit -qm kept; mkdir -p ~/.claude-memory; echo likes figs > ~/.claude-memory/MEMORY.md",
  );
  await ada.ask("assistant", "RUN echo hers > f; echo hers > ~/f");
  await one.stop("SIGKILL");
  await two.start();

  expect(await front.ask("assistant", "RUN git fsck && git log --format=%s && cat f && ls ~")).toBe(
    "result: kept\nmine",
  );
  expect(model.calls.at(-1).json).toContain("likes figs");
  expect(await ada.ask("assistant", "RUN ls -A; cat f ~/f")).toBe("result: f\nhers\nhers");
  expect(model.calls.at(-1).json).not.toContain("likes figs");

  await two.stop();
  const stored = () =>
    front.sql("select distinct folder from folder_chunks").map(({ folder }) => folder.includes(ada.id));
  expect(stored().sort()).toEqual([false, true]);
  await front.api("DELETE", "/api/people/Ada?data=delete");
  expect(stored()).toEqual([false]);
  await front.api("DELETE", "/api/agent-folders/assistant");
  await one.start();
  expect(await front.ask("assistant", "RUN ls -A; echo nothing")).toBe("result: nothing");
  expect(stored()).toEqual([]);
});

slowTest(
  "two threads on two nodes see each other's files, and are told of a clash and of a folder that is too large",
  async () => {
    const single = { ...WORKER, env: { TANDEM_MAX_TURNS: "1" } };
    await using cluster = await startCluster({ front: FRONT, one: single, two: single });
    const { front, model } = cluster;
    await front.define({ name: "pair", mode: "multi-threaded" });
    const run = (subject, command) => front.ask("pair", { subject, text: `RUN ${command}` });
    // Neither goes on until both have written, so they are on two nodes and have not seen each other's file.
    const both = Promise.withResolvers();
    model.direct = ({ afterTool }) => {
      if (model.calls.filter((call) => call.afterTool).length === 2) both.resolve();
      return afterTool ? both.promise : undefined;
    };
    await Promise.all(["a", "b"].map((name) => run(name, `echo ${name} | tee ${name} > plan.md`)));
    for (const name of ["a", "b"]) expect(await run(name, "cat a b; cat plan* | sort")).toBe("result: a\nb\na\nb");
    expect(await front.notices("pair")).toEqual([
      expect.stringMatching(/changed on two nodes.*plan\.conflict-\w+\.md/),
    ]);

    await run("a", "truncate -s 101M huge; echo later > a; echo home > ~/small");
    expect(await run("b", "cat a ~/small")).toBe("result: a\nhome");
    expect(model.calls.at(-1).json).toContain("where this thread runs now");
    await run("a", "rm huge");
    expect(model.calls.at(-1).json).toContain("no longer follows threads");
    expect((await front.notices("pair")).slice(1)).toEqual([
      expect.stringMatching(/private workspace has more than 100 MB.*Make it smaller/),
      expect.stringMatching(/private workspace has more than 100 MB.*is not on (one|two)/),
    ]);
    expect(await run("b", "cat a")).toBe("result: later");
  },
);

const REMEMBER = "mkdir -p ~/.claude-memory; echo likes figs > ~/.claude-memory/MEMORY.md";

slowTest("a backup that is restored on one machine has the private files of other nodes", async () => {
  await using cluster = await startCluster({ front: FRONT, one: WORKER });
  const { front } = cluster;
  await front.ask("assistant", `RUN echo mine > f; echo home > ~/f; ${REMEMBER}`);
  const file = join(front.home, "cluster.tar.gz");
  await front.cli(["backup", file]);

  await using single = await startTandem({ database: "sqlite", start: false });
  expect(await single.cli(["restore", file])).toMatchObject({ code: 0 });
  await single.start();
  expect(await single.ask("assistant", "RUN cat f ~/f ~/.claude-memory/*")).toBe("result: mine\nhome\nlikes figs");
  expect(single.sql("select folder from folder_copies union select folder from folder_chunks")).toEqual([]);
});

slowTest("an export has the files of a lost node, and names those that only that node had", async () => {
  await using cluster = await startCluster({ front: FRONT, one: WORKER });
  const { front, one } = cluster;
  const [ada, bob] = [await addMember(front, "Ada"), await addMember(front, "Bob")];
  await ada.ask("assistant", `RUN echo $((6 * 7)) plums > f; ${REMEMBER}`);
  await bob.ask("assistant", "RUN truncate -s 101M huge");
  // This makes her folder on the front node, with the memory alone.
  await ada.api("GET", "/api/channels/assistant/memory");
  await one.stop();

  const fileOf = (name) => join(front.home, `${name}.tar.gz`);
  const remove = (name) => front.cli(["person", "rm", name, "--export", fileOf(name), "--yes"]);
  expect(await remove("Ada")).toMatchObject({ code: 0 });
  expect(execFileSync("tar", ["-xzOf", fileOf("Ada")], { encoding: "utf8" }).includes("42 plums")).toBe(true);
  expect(await remove("Bob")).toMatchObject({ code: 1, stderr: expect.stringMatching(/cannot hold .* on one/) });
});

slowTest("a restore sets another node's files back, and keeps the later versions beside them", async () => {
  await using cluster = await startCluster({ front: FRONT, one: WORKER });
  const { front, one } = cluster;
  await front.ask("assistant", "RUN echo good > plan.md");
  const file = join(front.home, "cluster.tar.gz");
  await front.cli(["backup", file]);
  await front.ask("assistant", "RUN echo spoiled > plan.md");
  await Promise.all([front.stop(), one.stop()]);

  expect(await front.cli(["restore", file])).toMatchObject({ code: 0 });
  await Promise.all([front.start(), one.start()]);
  expect(await front.ask("assistant", "RUN cat plan.md plan.conflict-*.md")).toBe("result: good\nspoiled");
});

const foldersOn = (node, id) =>
  execFileSync("find", [node.home, "-path", `*/people/${id}`], { encoding: "utf8" }).match(/.+/g) ?? [];

slowTest("a node that was down erases a deleted person's folders, and not those of someone unknown", async () => {
  await using cluster = await startCluster({ front: FRONT, one: WORKER });
  const { front, one } = cluster;
  const ada = await addMember(front, "Ada");
  await ada.ask("assistant", "RUN echo hers > f");
  await one.stop();
  // As if this person had been added after the backup that the database was restored from.
  const unknown = join(foldersOn(one, ada.id)[0], "../added-later/workspace");
  mkdirSync(unknown, { recursive: true });
  writeFileSync(join(unknown, "f"), "theirs");

  await front.api("DELETE", "/api/people/Ada?data=delete");
  await one.start();
  await expect.poll(() => foldersOn(one, ada.id), { timeout: 10_000 }).toEqual([]);
  await one.stop();
  expect(foldersOn(one, "added-later")).toHaveLength(1);
});

slowTest("a node that was frozen while a person was deleted erases their folders without a restart", async () => {
  await using cluster = await startCluster({ front: FRONT, one: WORKER });
  const { front, one } = cluster;
  const ada = await addMember(front, "Ada");
  await ada.ask("assistant", "RUN echo hers > f");
  await front.idle();
  expect(foldersOn(one, ada.id)).toHaveLength(1);
  {
    using frozen = new DisposableStack();
    process.kill(one.pid, "SIGSTOP");
    frozen.defer(() => process.kill(one.pid, "SIGCONT"));
    await expect
      .poll(async () => (await front.api("GET", "/api/nodes")).nodes)
      .toContainEqual(expect.objectContaining({ name: "one", state: "lost" }));
    await front.api("DELETE", "/api/people/Ada?data=delete");
  }
  await expect.poll(() => foldersOn(one, ada.id)).toEqual([]);
});

slowTest("a backup names the other node whose private files it cannot hold", async () => {
  await using cluster = await startCluster({ front: FRONT, one: WORKER });
  const { front, one } = cluster;
  await front.ask("assistant", "RUN truncate -s 101M big");
  expect((await front.cli(["backup"])).stderr).toMatch(/on the node one .* Run `tandem backup` there too/);
  expect(await one.cli(["backup"])).toMatchObject({ code: 0, stderr: "" });
});

slowTest("a sync whose connection breaks is done again, and nobody is told", async () => {
  await using cluster = await startCluster({ one: {} });
  const { one, database } = cluster;
  const locker = new pg.Client(database.url);
  await locker.connect();
  await using _locker = { [Symbol.asyncDispose]: () => locker.end() };
  await locker.query("begin; lock table folder_copies");
  const id = await one.send("assistant", "hello");
  const cutOff = () =>
    database.sql(`select pg_terminate_backend(pid) from pg_stat_activity
      where datname = current_database() and wait_event_type = 'Lock' and query like '%folder_copies%'`);
  // One sync comes as the sandbox starts, and another as its turn begins.
  for (let count = 0; count < 2; count++) await poll(cutOff).not.toEqual([]);
  await locker.query("rollback");
  await one.outcome(id);
  await one.idle();
  expect([await one.replies("assistant"), await one.notices("assistant")]).toEqual([["echo: hello"], []]);
});
