import { expect, test } from "vitest";
import { openRemoteVault } from "../../../test/support/remote-vault/client.ts";
import { startRemoteVault } from "../../../test/support/remote-vault/server.ts";
import { slowTest } from "../../../test/support/slow-test.ts";
import { OWNER, openVault, vaultApi } from "../../../test/support/vault.ts";
import { only } from "../../core/audience.ts";
import { trashUnusedUploads } from "../embedded/unused-uploads.ts";
import { dropHistory, dropHistoryOf, purgeFilesBefore } from "./edits.ts";
import { createNoteHistory } from "./history.ts";
import { withHistory } from "./remote.ts";

const FILE = { name: "a.pdf", mimeType: "application/pdf", bytes: new Uint8Array([7]) };
const historyOf = (vault, limits = {}) =>
  createNoteHistory(vault.db, vault, { access: "admin", audiences: "everyone", ...limits });
const filesInTrash = async (history) => (await history.trash({ limit: 9 })).files;
const chunksIn = ({ db }) => db.selectFrom("blobs").selectAll().execute();
const bytesOf = async (vault, ref) => Array.fromAsync(await vault.files(ref), async ({ read }) => [...(await read())]);

/** Makes a note with a file, and takes that off. Gives the file's path. */
async function attachAndDetach(vault, draft, writer = OWNER) {
  const { id } = await vault.create(draft, writer);
  const { path } = await vault.attach(id, await vault.storeFile(FILE));
  await vault.detach(id, path, writer);
  return path;
}

test.each(["sqlite", "postgres"])("on %s, a file that is taken off its note waits in the trash", async (kind) => {
  await using vault = await openVault(kind);
  const { call } = vaultApi(vault);
  const { id } = await vault.create({ path: "P" }, OWNER);
  const { path } = await vault.attach("P", await vault.storeFile(FILE));
  await call(`DELETE /notes/P/attachments?path=${path}`);
  expect(await vault.storedFile(path)).toBeUndefined();
  expect((await call("GET /trash")).body.files).toMatchObject([
    { path, name: "a.pdf", noteId: id, deletedBy: { kind: "owner" } },
  ]);

  await call("DELETE /notes/P");
  expect((await call(`POST /trash/${path}/restore`)).body.error).toContain("Restore that note first");
  await call("POST /notes/P/restore", {});
  expect((await call(`POST /trash/${path}/restore`, undefined, "writer")).body).toEqual({ path, name: "a.pdf" });
  expect([await bytesOf(vault, "P"), (await call("GET /trash")).body.files]).toEqual([[[7]], []]);
});

test.each([
  ["a purge of the file", (vault, path) => historyOf(vault).purgeFile(path)],
  ["a purge of its note's history", (vault) => historyOf(vault).purge("P")],
  ["emptying the trash", (vault) => historyOf(vault).emptyTrash()],
  ["its note's removal for good", (vault) => vault.remove("P", { forGood: true })],
  ["its person's removal", (vault) => dropHistoryOf(vault.db, "owner")],
])("%s erases it", async (_, erase) => {
  await using vault = await openVault();
  const path = await attachAndDetach(vault, { path: "P" });
  expect(await chunksIn(vault)).toHaveLength(1);
  await erase(vault, path);
  expect(await chunksIn(vault)).toEqual([]);
});

test("only those who could take a file off see it in the trash, restore it or purge it", async () => {
  await using vault = await openVault();
  const path = await attachAndDetach(vault, { path: "Diary", tags: ["family"] });
  const work = await attachAndDetach(vault, { path: "Plan", tags: ["work"] });
  for (const [limits, seen] of [
    [{ tags: ["work"] }, [work]],
    [{ access: "read" }, []],
    [{ audiences: only("ada"), sharedTags: [{ tag: "family", access: "write" }] }, []],
  ]) {
    const history = historyOf(vault, limits);
    expect((await filesInTrash(history)).map((file) => file.path)).toEqual(seen);
    await expect(history.restoreFile(path, OWNER)).rejects.toMatchObject({ code: "not_found" });
    await expect(history.purgeFile(path)).rejects.toMatchObject({ code: "not_found" });
  }
  await historyOf(vault, { tags: ["work"] }).emptyTrash();
  expect(await filesInTrash(historyOf(vault))).toMatchObject([{ path }]);
});

test("a remote vault's file comes back, also if that vault has deleted it", async () => {
  const server = await startRemoteVault();
  await using remote = await openRemoteVault(server);
  const vault = withHistory(remote.db, remote);
  const history = historyOf(vault);
  const restore = async () => (await history.restoreFile((await filesInTrash(history))[0].path, OWNER)).path;
  const path = await attachAndDetach(vault, { path: "P" });
  expect(await restore()).toBe(path);

  await vault.detach("P", path);
  server.store.files.delete(path);
  const newPath = await restore();
  expect([await bytesOf(vault, "P"), await chunksIn(remote)]).toEqual([[[7]], []]);

  await vault.detach("P", newPath);
  await dropHistory(remote.db, vault.name);
  expect(await chunksIn(remote)).toEqual([]);
});

test.for(["sqlite", "postgres"])(
  "on %s, an upload that nothing uses goes to the trash, and can still be attached",
  async (kind) => {
    await using vault = await openVault(kind);
    const names = ["unused", "attached", "linked", "mentioned", "in-a-field", "new"];
    const paths = {};
    for (const name of names) paths[name] = (await vault.storeFile({ ...FILE, name: `${name}.pdf` })).path;
    const content = `![[linked.pdf]] and https://example.com/api/storage/${paths.mentioned}`;
    const { id } = await vault.create({ content, metadata: { cover: paths["in-a-field"] } }, OWNER);
    await vault.attach(id, { path: paths.attached });
    const longAgo = vault.db
      .updateTable("stored_files")
      .set({ unused_since: "2001" })
      .where("unused_since", "is not", null);
    await longAgo.where("path", "!=", paths.new).execute();

    await trashUnusedUploads(vault.db);
    expect(await filesInTrash(historyOf(vault))).toMatchObject([{ name: "unused.pdf" }]);
    await vaultApi(vault).call(`POST /notes/${id}/attachments`, { path: paths.unused });
    expect([await filesInTrash(historyOf(vault)), await bytesOf(vault, id)]).toEqual([[], [[7], [7]]]);

    // All six have the same bytes, which outlast any one of them.
    await vault.detach(id, paths.unused, OWNER);
    await historyOf(vault).emptyTrash();
    expect([(await chunksIn(vault)).length, await bytesOf(vault, id)]).toEqual([1, [[7]]]);
  },
);

/** Each leaves a file in the trash that a live note links to, and gives its path. */
const LINKED_IN_TRASH = {
  "an upload that is embedded late": (vault) => lateUse(vault, () => ({ content: "![[a.pdf]]" })),
  "an upload whose URL is written late": (vault) =>
    lateUse(vault, (path) => ({ content: `![](https://example.com/api/storage/${path})` })),
  "an upload that a long note names late": (vault) =>
    lateUse(vault, (path) => ({ content: `${"word ".repeat(9000)} ${path}` })),
  "an upload that a field names late": (vault) => lateUse(vault, (cover) => ({ path: "P", metadata: { cover } })),
  async "an upload whose note is restored"(vault) {
    await vault.create({ path: "P", content: "![[a.pdf]]" }, OWNER);
    await vault.remove("P");
    const path = await trashedUpload(vault);
    await historyOf(vault).restore("P", undefined, OWNER);
    return path;
  },
  async "a deleted note's file"(vault) {
    await vault.create({ path: "P" }, OWNER);
    const { path } = await vault.attach("P", await vault.storeFile(FILE));
    await vault.create({ content: `![](${path})` }, OWNER);
    await vault.remove("P");
    return path;
  },
};

async function trashedUpload(vault) {
  const { path } = await vault.storeFile(FILE);
  await vault.db.updateTable("stored_files").set({ unused_since: "2001" }).execute();
  await trashUnusedUploads(vault.db);
  expect(await filesInTrash(historyOf(vault))).toMatchObject([{ path }]);
  return path;
}

async function lateUse(vault, draftFor) {
  const path = await trashedUpload(vault);
  await vault.create(draftFor(path), OWNER);
  return path;
}

const PURGES = {
  "emptying the trash": (vault) => historyOf(vault).emptyTrash(),
  "the purge by age": (vault) => vault.change((tx) => purgeFilesBefore(tx, "9999")),
};

for (const [what, arrange] of Object.entries(LINKED_IN_TRASH))
  slowTest(`no purge erases a linked file: ${what}`, async () => {
    for (const kind of ["sqlite", "postgres"]) {
      await using vault = await openVault(kind);
      const path = await arrange(vault);
      for (const purge of Object.values(PURGES)) await purge(vault);
      const chunks = await Array.fromAsync((await vault.storedFile(path))?.chunks() ?? [], (chunk) => [...chunk]);
      expect([chunks, await filesInTrash(historyOf(vault))]).toEqual([[[7]], []]);
    }
  });

test.each(Object.entries(PURGES))("%s spares a file until no note links to it", async (_, purge) => {
  await using vault = await openVault();
  const upload = await lateUse(vault, () => ({ path: "Late", content: "![[a.pdf]]" }));
  const path = await attachAndDetach(vault, { path: "P", content: "![[a.pdf]]" });
  for (const one of [upload, path])
    await expect(historyOf(vault).purgeFile(one)).rejects.toMatchObject({ code: "conflict" });
  await purge(vault);
  expect([await vault.storedFile(upload), await filesInTrash(historyOf(vault))]).toMatchObject([
    { path: upload },
    [{ path }],
  ]);

  await vault.update("P", { content: "", force: true }, OWNER);
  await purge(vault);
  expect(await vault.db.selectFrom("stored_files").select("path").execute()).toEqual([{ path: upload }]);
});

test("a note's own link does not keep its file when it is removed for good", async () => {
  await using vault = await openVault();
  const file = await vault.storeFile(FILE);
  await attachAndDetach(vault, { path: "P", content: `![](${file.path}) ![[a.pdf]]` });
  await vault.attach("P", file);
  await vault.remove("P", { forGood: true });
  expect(await chunksIn(vault)).toEqual([]);
});
