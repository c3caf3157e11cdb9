import { buffer } from "node:stream/consumers";
import * as fc from "fast-check";
import { create, entries, WriteEntry } from "tar";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/scratch.ts";
import { SOAK } from "../../../test/support/soak.ts";
import { typedNote } from "../../../test/support/typed-notes.ts";
import { OTHER, OWNER, openVault } from "../../../test/support/vault.ts";
import { only } from "../../core/audience.ts";
import { findPerson } from "../../people/people.ts";
import { createNoteHistory } from "../history/history.ts";
import { MANIFEST } from "./manifest.ts";
import { createTransfer } from "./transfer.ts";

const NO_RULES = {
  granted: async () => undefined,
  markAsHandled: () => ({}),
  placeholder: async () => undefined,
  waiting: async () => undefined,
};

/** A vault that takes and gives folders as `{file: text}`. */
async function openFolders() {
  const stack = new AsyncDisposableStack();
  const vault = stack.use(await openVault());
  const scratch = stack.use(scratchFolder()).path;
  const transfer = createTransfer({ vault, importRules: NO_RULES, scratch, caughtUp: async () => {} });
  return {
    vault,
    async import(files, options = {}) {
      const archive = create(
        {},
        Object.entries(files).map(([path, text]) => new WriteEntry({ path }, text)),
      );
      const lines = await Array.fromAsync(transfer.importArchive(archive, { trust: true, ...options }));
      const counts = Object.fromEntries(Object.entries(lines.at(-1).counts).filter(([, count]) => count > 0));
      return { counts, remarks: lines.flatMap(({ remarks }) => remarks.map((one) => `${one.what}: ${one.detail}`)) };
    },
    async export(scope = {}) {
      const { archive } = await transfer.exportArchive({ audiences: "everyone", ...scope });
      const files = {};
      for await (const entry of entries(await buffer(archive)))
        files[entry.path.replace("tandem-vault/", "")] = Buffer.from(await entry.bytes()).toString();
      return files;
    },
    records: () => Array.fromAsync(vault.records.notes("everyone"), ({ seq, source, writer, ...record }) => record),
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}
const withManifest = (files) => ({ ...files, [MANIFEST]: expect.any(String) });

const FOLDER = {
  "What now?.md": '---\ncover: "[[b.png]]"\n---\n![](img/a.png) <img src="c.png"> #plan',
  "img/a.png": "a",
  "covers/b.png": "b",
  "c.png": "c",
  "board.canvas": "{}",
  "Cafe\u0301/plan.md": "lower",
  "Cafe\u0301/Plan.md": "upper",
  "Cafe\u0301/Plan.MD": "the same path",
  "Empty.md": "",
  "Broken.md": "---\ntitle: Cut",
  "Tagged.md": Array.from({ length: 101 }, (_, n) => `#t${n}`).join(" "),
};

test("front matter as people type it survives an import and an export, whatever its line ends", async () => {
  await using home = await openFolders();
  const notes = await fc.sample(typedNote, { seed: 1941, numRuns: SOAK ? 3000 : 60 });
  const files = Object.fromEntries(notes.map(({ text }, n) => [`${n}.md`, text]));
  expect(await home.import(files)).toEqual({ counts: { added: notes.length }, remarks: [] });
  expect(await home.export()).toEqual(withManifest(files));
  for (const [n, { metadata }] of notes.entries()) expect((await home.vault.get(`${n}`)).metadata).toEqual(metadata);
});

test("every file comes back at its own path, and changes only with overwriting", async () => {
  await using home = await openFolders();
  const { counts, remarks } = await home.import(FOLDER);
  expect(counts).toEqual({ added: 11 });
  expect(remarks).toEqual([
    expect.stringMatching(/^Broken.md: Its front matter is not closed.* kept as a plain file/),
    expect.stringMatching(/Plan.MD: Another file gives a note of the same path.* kept as a plain file/),
    expect.stringMatching(/^Tagged.md: .*100.* kept as a plain file/),
  ]);
  expect((await home.vault.files("What now?")).map(({ name }) => name)).toEqual(["b.png", "a.png", "c.png"]);
  const exported = await home.export();
  expect(exported).toEqual(withManifest(FOLDER));
  expect((await home.import(FOLDER)).counts).toEqual({ unchanged: 11 });
  expect((await home.import(exported)).counts).toEqual({ unchanged: 11 });

  const changed = {
    ...FOLDER,
    "What now?.md": FOLDER["What now?.md"].replace("\n", "\n# only a comment\n"),
    "img/a.png": "A",
    "board.canvas": "{ }",
  };
  expect((await home.import(changed)).counts).toEqual({ unchanged: 8, kept: 3 });
  expect((await home.import(changed, { overwrite: true, dryRun: true })).counts).toEqual({ unchanged: 8, replaced: 3 });
  expect(await home.export()).toEqual(exported);
  const mended = { ...changed, "Broken.md": "Mended", "What now?.md": "No links" };
  for (const files of [changed, mended]) {
    await home.import(files, { overwrite: true });
    expect(await home.export()).toEqual(withManifest(files));
  }
  const names = Object.keys(await home.export({ foldCase: true }));
  expect(new Set(names.map((name) => name.toLowerCase())).size).toBe(12);
});

test("an import with overwriting leaves in the trash the files that it replaces or takes off a note", async () => {
  await using home = await openFolders();
  const { vault } = home;
  const history = createNoteHistory(vault.db, vault, { access: "admin", audiences: "everyone" });
  const trash = async () => (await history.trash({ limit: 9 })).files.sort((one, other) => one.size - other.size);
  const contents = async () => Array.fromAsync(await vault.files("Roof"), async ({ read }) => String(await read()));
  await home.import({ "Roof.md": "![](plan.png)", "plan.png": "first" });
  await vault.attachFile("Roof", { name: "offer.pdf", mimeType: "application/pdf", bytes: Buffer.from("an offer") });

  await home.import({ "Roof.md": "![](plan.png)", "plan.png": "second" }, { overwrite: true });
  expect(await contents()).toEqual(["second"]);
  expect(await trash()).toMatchObject([
    { name: "plan.png", wasReplaced: true },
    { name: "offer.pdf", wasReplaced: false },
  ]);
  for (const { path } of await trash()) await history.restoreFile(path, OWNER);
  expect(await contents()).toEqual(["first", "an offer"]);
  expect((await home.export())["plan.png"]).toBe("first");

  const [replaced, ...others] = await trash();
  await history.restoreFile(replaced.path, OWNER);
  expect([await contents(), others]).toEqual([["second", "an offer"], []]);
});

test("edited notes move to a new install with their ids, times and provenance, which no file holds", async () => {
  await using home = await openFolders();
  await using next = await openFolders();
  const { vault } = home;
  await vault.create({ path: "empty", content: "Made here, and first" }, OWNER);
  await home.import({ ...FOLDER, "Scout.md": "---\ntags: agent/definition\nv: 1.10 # old\nname: a\n---\n#gone" });
  await vault.update("Scout", { metadata: { name: "b" }, content: "#new", force: true }, OTHER);
  await vault.annotate((await vault.get("Scout")).id, { status: "enabled" });
  await vault.update("What now?", { path: "Moved?", force: true }, OWNER);
  await vault.attachFile("Scout", { name: "c.png", mimeType: "image/png", bytes: Buffer.from("other") });

  const exported = await home.export();
  expect(exported).toMatchObject({
    "Scout.md": "---\ntags: agent/definition, gone\nv: 1.10 # old\nname: b\n---\n#new",
    "Moved-.md": FOLDER["What now?.md"],
    "Empty.md": "",
    "empty 2.md": expect.stringContaining("Made here"),
  });
  await next.import(exported);
  expect(new Set(await next.records())).toEqual(new Set(await home.records()));
  expect(await next.export()).toEqual(withManifest(exported));
  expect((await next.import(exported)).counts).toEqual({ unchanged: 13 });
});

test("an export of 0.1.0 imports whole", async () => {
  await using home = await openFolders();
  const times = { createdAt: "2026-01-01T00:00:00.000Z", updatedAt: "2026-01-02T00:00:00.000Z" };
  const file = { file: "attachments/a.txt", path: "2026-01-01/x.txt", name: "a?.txt", mimeType: "text/plain" };
  const attachments = [{ noteId: "n", id: "at", mimeType: "text/plain" }];
  await home.import({
    "N.md": `---\ntags:\n  - todo\nTags: agent/definition\ngrid:\n  - [[1]]\ntandem-id: "n"
tandem-created: "${times.createdAt}"\ntandem-updated: "${times.updatedAt}"
tandem-attachments:\n  - "[[attachments/a.txt]]"\n---\n#text\r\n`,
    "attachments/a.txt": "a",
    [MANIFEST]: JSON.stringify({ format: 1, tags: [], files: [{ ...file, attachments }] }),
  });
  const metadata = { Tags: "agent/definition", grid: [[[1]]] };
  expect(await home.records()).toMatchObject([
    {
      note: { id: "n", path: "N", content: "#text\r\n", tags: ["todo"], metadata, ...times },
      attachments: [{ id: "at", path: file.path, name: file.name }],
    },
  ]);
});

test("what is someone else's stays theirs, and they are listed as removed if they are nobody here", async () => {
  await using home = await openFolders();
  await using next = await openFolders();
  const theirs = { "People/ada-1/Diary.md": "---\ntandem-audience: ada-1\n---\nDear diary" };
  const files = { ...theirs, "Mine.md": "Mine", "mine.png": "m", "Cut.md": "---\ntandem-audience: ada-1\n" };
  await home.import(files, { dryRun: true });
  expect(await findPerson(home.vault.db, "ada-1")).toBeUndefined();
  const { counts, remarks } = await home.import(files);
  expect(counts).toEqual({ added: 3, failed: 1 });
  expect(remarks).toContainEqual(expect.stringMatching(/^ada-1: .* listed as removed/));
  expect(await findPerson(home.vault.db, "ada-1")).toMatchObject({ role: "member", removedAt: expect.any(String) });

  await home.vault.storeFile({ name: "a.txt", mimeType: "text/plain", bytes: Buffer.from("a"), audience: "ada-1" });
  const exported = await home.export({ audiences: only("ada-1") });
  expect(exported).toEqual(withManifest({ ...theirs, "attachments/a.txt": "a" }));
  expect(exported[MANIFEST]).not.toMatch(/mine/i);

  const archive = Object.entries(exported).map(([file, text]) => [`tandem-vault/${file}`, text]);
  const moved = await next.import({
    ...Object.fromEntries(archive),
    "tandem-files/scout/memory.md": "private",
    "tandem-history/trash/Old/1.md": "old",
  });
  expect(moved.counts).toEqual({ added: 1, skipped: 2 });
  expect(await next.export({ audiences: only("owner") })).toEqual(withManifest({}));
  expect(await next.export({ audiences: only("ada-1") })).toEqual(exported);
});
