import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FRONT } from "./support/cluster.ts";
import { startTandem } from "./support/tandem.ts";

const NOTES = "/vault/default/api/notes";
const ODD = "nul \0 one \x01 🙂";
const PASSPHRASE = "a long enough passphrase";

/** Leaves a session, a private file, a secret, an attachment and notes, and gives the check that a node has them all. */
async function fill(node) {
  await node.api("POST", "/api/credentials/claude/assistant", { token: "sk-ant-api03-stored" });
  await node.ask("assistant", {
    text: "RUN echo private > kept.txt",
    files: [{ name: "a.txt", base64: btoa("attached") }],
  });
  await node.api("POST", NOTES, { path: "Odd", content: `wombat ${ODD}` });
  await node.api("POST", NOTES, { path: "Long", content: `${"filler ".repeat(10_000)}wombat` });
  return async (restored) => {
    expect(await restored.notes("search=wombat")).toMatchObject([{ content: `wombat ${ODD}` }, { path: "Long" }]);
    expect(await restored.ask("assistant", "RUN cat kept.txt /tandem/inbox/*/a.txt")).toBe("result: private\nattached");
    expect(restored.model.calls.at(-1).json).toContain("RUN echo private");
  };
}

test("a cluster is backed up while it runs, and restored over what came after", async () => {
  await using node = await startTandem({ database: "postgres" });
  const expectAll = await fill(node);
  const { id, token } = await node.api("POST", "/api/tokens", { scope: "agent:read" });
  const file = join(node.home, "cluster.tar.gz");
  expect(await node.cli(["backup", file])).toMatchObject({ code: 0 });
  await node.api("POST", NOTES, { content: "A later wombat" });
  await node.api("DELETE", `/api/tokens/${id}`);

  await using other = await startTandem({ database: node.database, start: false });
  expect(await other.cli(["restore", file])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("nodes are running"),
  });
  await node.stop();
  expect(await node.cli(["restore", file])).toMatchObject({ code: 0, stderr: "" });
  await node.start();
  await expectAll(node);
  expect((await node.request("GET", "/api/threads", undefined, token)).status).toBe(401);
});

test("a download is of one moment while notes are written, and starts a new cluster or one machine", async () => {
  await using node = await startTandem({ database: "postgres" });
  const expectAll = await fill(node);
  let isDone = false;
  const writing = (async () => {
    while (!isDone) await node.api("POST", NOTES, { notes: [1, 2].map(() => ({ content: "pair", tags: ["pair"] })) });
  })();
  const headers = { authorization: `Bearer ${node.token}` };
  const response = await fetch(`${node.url}/api/backup`, {
    method: "POST",
    headers,
    body: JSON.stringify({ passphrase: PASSPHRASE }),
  });
  const file = join(node.home, "download.tar.gz");
  writeFileSync(file, await response.bytes());
  isDone = true;
  await writing;

  for (const database of ["postgres", "sqlite"]) {
    await using fresh = await startTandem({ database, start: false });
    expect(await fresh.cli(["restore", file], PASSPHRASE)).toMatchObject({ code: 0, stderr: "" });
    await fresh.start();
    await expectAll(fresh);
    const [notes, contents] = ["notes", "note_contents"].map((table) =>
      fresh.sql(`select count(*) as size from ${table}`),
    );
    expect([notes, (await fresh.api("GET", "/vault/default/api/tags/pair")).count % 2]).toEqual([contents, 0]);
  }
});

test("another node keeps its own files, the former data can come back, and one machine's backup is refused", async () => {
  await using node = await startTandem({ database: "postgres" });
  await using other = await startTandem({ database: node.database, ...FRONT });
  await using single = await startTandem({ database: "sqlite" });
  const [file, singles] = ["cluster", "single"].map((name) => join(node.home, `${name}.tar.gz`));
  await node.cli(["backup", file]);
  await single.cli(["backup", singles]);
  await node.api("POST", NOTES, { content: "A later wombat" });
  await Promise.all([node.stop(), other.stop()]);

  expect(await other.cli(["restore", singles])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("tandem move"),
  });
  const { stdout } = await other.cli(["restore", file]);
  expect(stdout).toContain("made on another node");
  await Promise.all([node.start(), other.start()]);
  expect([(await node.api("GET", "/api/nodes")).nodes.length, await node.notes("search=wombat")]).toEqual([2, []]);
  await Promise.all([node.stop(), other.stop()]);
  await other.cli(["restore", join(/now in (\S+)\. /.exec(stdout)[1], "tandem.db")]);
  await node.start();
  expect(await node.notes("search=wombat")).toHaveLength(1);
});
