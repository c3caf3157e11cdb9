import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openTestDatabase } from "../../test/support/database.ts";
import { scratchFolder } from "../../test/support/scratch.ts";
import { SOAK } from "../../test/support/soak.ts";
import { LIMIT, put, scan } from "./disk.ts";
import { markRestored } from "./store.ts";
import { syncPart } from "./sync-part.ts";

const owned = new AsyncDisposableStack();
let db: Awaited<ReturnType<typeof openTestDatabase>>["db"];
beforeAll(async () => {
  ({ db } = owned.use(await openTestDatabase("postgres")));
});
afterAll(() => owned.disposeAsync());

/** Nodes that each have one agent's workspace. */
function nodesOf(...names) {
  const id = { folder: crypto.randomUUID(), part: "workspace" };
  return names.map((node) => {
    const folder = fs.realpathSync(owned.use(scratchFolder()).path);
    const root = join(folder, "workspace");
    fs.mkdirSync(root);
    const run = (command) => execFileSync("sh", ["-ec", command], { cwd: root, encoding: "utf8" });
    return {
      ...{ id, root, folder, run },
      sync: (options?) => syncPart(db, { id, folder, node, root: "workspace", includes: () => true, ...options }),
      /** By path, what each entry is. */
      async contents() {
        const { tree } = await scan(root, () => true, new Map());
        return Object.fromEntries([...tree].map(([path, { kind, content, mode }]) => [path, [kind, content, mode]]));
      },
    };
  });
}

const chunksOf = ({ id }) => db.selectFrom("folder_chunks").select("blob").where("folder", "=", id.folder).execute();

test("files, modes, times, folders and links follow, and so do removals, which leave nothing stored", async () => {
  const [one, two] = nodesOf("one", "two");
  one.run(`mkdir -p a/b empty locked; echo hi > a/b/__proto__; : > 'new\nline'; head -c 2500000 /dev/urandom > big
    echo x > locked/f; chmod 555 locked; echo 'exit' > run; chmod 4755 run; touch -t 200102030405 run; ln big twin; ln -s ../nowhere link`);
  await one.sync();
  expect(await two.sync()).toMatchObject({ conflicts: [], unread: [], tooLargeOn: [] });
  expect(await two.contents()).toEqual(await one.contents());
  const { mode, mtime } = fs.statSync(join(two.root, "run"));
  expect([mode & 0o7777, mtime.getFullYear()]).toEqual([0o755, 2001]);

  two.run("rm -r a run; echo file > a; mkdir run; echo in > run/it");
  await two.sync();
  await one.sync();
  expect(one.run("cat a run/it")).toBe("file\nin\n");
  two.run("rm -r ./*");
  await two.sync();
  await one.sync();
  expect([one.run("ls -A"), await chunksOf(one)]).toEqual(["", []]);
});

test("no link is followed either way, and what cannot be copied is named once and left alone", async () => {
  const [one, two] = nodesOf("one", "two");
  const outside = join(one.folder, "outside");
  one.run(
    `mkdir ${outside} dir; echo secret > ${outside}/key; ln -s ${outside} way; ln ${outside}/key hard; mkfifo pipe`,
  );
  fs.writeFileSync(Buffer.concat([Buffer.from(`${one.root}/`), Buffer.of(0xff)]), "odd");
  expect((await one.sync()).unread).toEqual(["hard", "\uFFFD"]);
  expect([(await one.sync()).unread, await chunksOf(one)]).toEqual([[], []]);

  await two.sync();
  two.run("echo planted > dir/key");
  await two.sync();
  one.run(`rmdir dir; ln -s ${outside} dir`);
  expect((await one.sync()).conflicts).toEqual([expect.stringMatching(/^dir\.conflict-/)]);
  expect(one.run(`cat dir/key ${outside}/*`)).toBe("planted\nsecret\n");

  // As if the agent had made the link, or the file, after the look at its folder.
  const incoming = (name) => ({ entry: { kind: "link", content: "x" }, draft: join(one.folder, name) });
  await expect(put(one.root, "way/new", undefined, incoming("1"))).rejects.toThrow();
  await expect(put(one.root, "dir/key", undefined, incoming("2"))).rejects.toThrow("has changed");
  expect(fs.readdirSync(outside)).toEqual(["key"]);
});

test("of two changes to one file the later keeps the name, and both are on both nodes", async () => {
  const [one, two] = nodesOf("one", "two");
  one.run("echo early > a.md; echo late > b.md; touch -t 200101010000 a.md");
  two.run("echo late > a.md; echo early > b.md; touch -t 200101010000 b.md");
  await one.sync();
  expect((await two.sync()).conflicts).toHaveLength(2);
  await one.sync();
  for (const node of [one, two]) expect(node.run("cat a.md b.md *.conflict-*.md")).toBe("late\nlate\nearly\nearly\n");
});

test("a database that has been set back takes no newer file away", async () => {
  const [one] = nodesOf("one");
  one.run("echo old > kept");
  await one.sync();
  const row = await db.selectFrom("folder_copies").selectAll().where("folder", "=", one.id.folder).executeTakeFirst();
  one.run("echo new > added");
  await one.sync();
  await db.updateTable("folder_copies").set(row).where("folder", "=", one.id.folder).execute();
  await one.sync();
  expect(one.run("cat added kept")).toBe("new\nold\n");
});

test("after a restore the stored version keeps the name, once", async () => {
  const [one, two] = nodesOf("one", "two");
  one.run("echo good > a.md; touch -t 200101010000 a.md");
  await one.sync();
  await two.sync();
  two.run("echo spoiled > a.md; echo added > b");
  await markRestored(db);
  expect(await two.sync()).toMatchObject({ isRestored: true, conflicts: [expect.any(String)] });
  expect(two.run("cat a.md a.conflict-*.md b")).toBe("good\nspoiled\nadded\n");

  await one.sync();
  one.run("echo early > b; touch -t 200101010000 b");
  await one.sync();
  two.run("echo late > b");
  await two.sync();
  expect(two.run("cat b")).toBe("late\n");
});

test("a node that was behind at the backup catches up after a restore, and one that was ahead loses nothing", async () => {
  const [behind, ahead] = nodesOf("behind", "ahead");
  behind.run("mkdir gone; for f in changed gone/f object; do echo old > $f; done; chmod 444 changed gone/f object");
  await behind.sync();
  await ahead.sync();
  ahead.run("rm -rf gone changed; echo new > changed");
  await ahead.sync();
  const backup = await db.selectFrom("folder_copies").selectAll().where("folder", "=", ahead.id.folder).execute();
  const expected = await ahead.contents();
  ahead.run("echo later > added");
  await ahead.sync();

  await db.updateTable("folder_copies").set(backup[0]).where("folder", "=", ahead.id.folder).execute();
  await markRestored(db);
  // Unpacking a backup does this.
  for (const node of [behind, ahead]) node.run("chmod -R u+w .");
  expect(await behind.sync()).toMatchObject({ conflicts: [] });
  expect(await behind.contents()).toEqual(expected);
  expect(await ahead.sync()).toMatchObject({ conflicts: [] });
  expect(await ahead.contents()).toEqual({ ...expected, added: expect.anything() });
});

test("past the limit the last copy stays, the others know, and all goes on once it fits again", async () => {
  const [one, two] = nodesOf("one", "two");
  one.run("echo first > a");
  await one.sync();
  one.run("echo second > a; : > huge");
  fs.truncateSync(join(one.root, "huge"), LIMIT.bytes);
  await one.sync();
  expect((await two.sync()).tooLargeOn).toEqual([["one", expect.any(String)]]);
  expect(two.run("cat a; echo more > b")).toBe("first\n");
  await two.sync();
  await one.sync({ onlyDownload: true });
  expect(one.run("cat a b; rm huge")).toBe("second\nmore\n");
  expect((await one.sync()).tooLargeOn).toEqual([]);
  await two.sync();
  for (const node of [one, two]) expect(node.run("cat a b")).toBe("second\nmore\n");
});

test("three nodes that write and sync at once end up alike, and have lost no text that was not replaced", async () => {
  const nodes = nodesOf("one", "two", "three");
  let seed = 7;
  function pick(list) {
    seed = (seed * 48271) % 2147483647;
    return list[seed % list.length];
  }
  const textsIn = (path) =>
    (fs.existsSync(path) ? [path, ...fs.globSync(`${path}/**`)] : [])
      .filter((one) => fs.statSync(one).isFile())
      .map((one) => fs.readFileSync(one, "utf8"));
  const standing = new Set();
  for (let round = 0; round < (SOAK ? 150 : 12); round++) {
    for (const [at, { root }] of nodes.entries()) {
      const [top, below] = [join(root, pick(["a", "b"])), pick(["", "x", "y"])];
      const path = join(top, below);
      for (const gone of [path, ...(fs.statSync(top, { throwIfNoEntry: false })?.isFile() ? [top] : [])].reverse()) {
        for (const text of textsIn(gone)) standing.delete(text);
        fs.rmSync(gone, { recursive: true, force: true });
      }
      if (pick([true, false, false, false])) continue;
      if (below) fs.mkdirSync(top, { recursive: true });
      fs.writeFileSync(path, `${round}-${at}`);
      standing.add(`${round}-${at}`);
    }
    await Promise.all(nodes.filter(() => pick([true, true, false])).map((node) => node.sync()));
  }
  for (const node of [...nodes, ...nodes]) await node.sync();
  const [first, ...others] = await Promise.all(nodes.map((node) => node.contents()));
  expect(others).toEqual([first, first]);
  expect(textsIn(nodes[0].root)).toEqual(expect.arrayContaining([...standing]));
  expect((await chunksOf(nodes[0])).length).toBeLessThanOrEqual(textsIn(nodes[0].root).length);
});
