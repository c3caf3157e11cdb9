import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder, writeFiles } from "../../../test/support/scratch.ts";
import { OWNER, openFolderVault, SCOUT } from "../../../test/support/vault.ts";
import { createNoteHistory } from "../history/history.ts";
import { limitVault } from "../limits.ts";

const ALL = { access: "admin", audiences: "everyone" };
const TYPED = "\uFEFF---\r\n# mine\r\nzip: 01234\r\nempty:\r\nstatus:   open\r\n---\r\nText #home\r\n";

async function open(files) {
  const vault = await openFolderVault(files);
  const at = (file) => join(vault.root, file);
  return Object.assign(vault, {
    at,
    history: createNoteHistory(vault.db, vault, ALL),
    read: (file) => readFileSync(at(file), "utf8"),
    write: (more) => writeFiles(vault.root, more),
    edit: (ref, patch, writer = OWNER) => vault.update(ref, { ...patch, force: true }, writer),
    paths: async () => (await vault.query({})).notes.map(({ path }) => path).sort(),
    onDisk: () => readdirSync(vault.root, { recursive: true }).sort(),
  });
}

test("reading and annotating change no file, and an edit changes only its own line", async () => {
  await using vault = await open({ "A.md": TYPED, ".obsidian/B.md": "hidden" });
  const { mtimeMs } = statSync(vault.at("A.md"));
  const { id, tags } = await vault.get("A");
  await vault.annotate(id, { status: "enabled", pending: "none" });
  expect([await vault.paths(), tags, (await vault.get("A")).metadata.status]).toEqual([["A"], ["home"], "enabled"]);
  expect([vault.read("A.md"), statSync(vault.at("A.md")).mtimeMs]).toEqual([TYPED, mtimeMs]);

  chmodSync(vault.at("A.md"), 0o640);
  await vault.edit("A", { metadata: { empty: "full" } });
  expect(vault.read("A.md")).toBe(TYPED.replace("empty:", "empty: full"));
  expect(statSync(vault.at("A.md")).mode & 0o777).toBe(0o640);
  expect(vault.onDisk()).toEqual([".obsidian", ".obsidian/B.md", "A.md"]);
  await expect(vault.edit("A", { tags: { remove: ["home"] } })).rejects.toThrow("#home is written in the text");
  expect((await vault.get("A")).tags).toEqual(["home"]);
});

test("edits, renames and deletions from outside show by themselves, and each can be taken back", async () => {
  await using vault = await open({ "A.md": "one", "Old/B.md": "![[b.png]]", "Old/b.png": "png" });
  const [a, b] = [await vault.get("A"), await vault.get("Old/B")];
  vault.write({ "A.md": "two", "New/Deep/C.md": "c" });
  await expect
    .poll(async () => [(await vault.get("A")).content, await vault.paths()])
    .toEqual(["two", ["A", "New/Deep/C", "Old/B"]]);
  expect(await vault.history.versions("A", { limit: 9 })).toMatchObject([
    { content: "one", replacedBy: { kind: "outside" } },
  ]);

  renameSync(vault.at("Old"), vault.at("Moved"));
  rmSync(vault.at("A.md"));
  await expect.poll(vault.paths).toEqual(["Moved/B", "New/Deep/C"]);
  expect((await vault.get("Moved/B")).id).toBe(b.id);
  const [picture] = await vault.files(b.id);
  expect([picture?.place, String(await picture?.read())]).toEqual(["Moved/b.png", "png"]);
  vault.write({ "Moved/B.md": "in the moved folder" });
  await expect.poll(async () => (await vault.get(b.id)).content).toBe("in the moved folder");

  expect((await vault.history.restore("A", undefined, OWNER)).id).toBe(a.id);
  expect(vault.read("A.md")).toBe("two");
});

test("a write never overwrites an edit that it has not seen", async () => {
  await using vault = await open({ "A.md": "one\n", "B.md": "one\n", "C.md": "one\n" });
  const seen = await vault.get("A");
  await vault.sync.close();
  const again = vault.reopen();
  const edit = (ref, patch) => again.update(ref, patch, OWNER);

  vault.write({ "A.md": "two\n" });
  await expect(edit("A", { content: "mine", if_updated_at: seen.updatedAt })).rejects.toMatchObject({
    code: "conflict",
  });
  vault.write({ "B.md": "two\n" });
  await edit("B", { content_edit: { old_text: "\n", new_text: "\nthree\n" }, force: true });
  vault.write({ "D.md": "theirs" });
  await expect(again.create({ path: "D", content: "mine" }, OWNER)).rejects.toMatchObject({ code: "path_conflict" });
  vault.write({ "C.md": "two\n" });
  await again.remove("C");

  expect(["A.md", "B.md", "D.md"].map(vault.read)).toEqual(["two\n", "two\nthree\n", "theirs"]);
  expect(await vault.history.versions("C", { limit: 1 })).toMatchObject([{ content: "two\n", wasDeleted: true }]);
});

test("no link is followed, and nothing hidden is written", async () => {
  using outside = scratchFolder();
  writeFiles(outside.path, { "Secret.md": "secret" });
  await using vault = await open({ "Swapped/Secret.md": "mine" });
  symlinkSync(outside.path, vault.at("Out"));
  symlinkSync(join(outside.path, "Secret.md"), vault.at("Link.md"));
  rmSync(vault.at("Swapped"), { recursive: true });
  symlinkSync(outside.path, vault.at("Swapped"));

  await expect(vault.edit("Swapped/Secret", { content: "!" })).rejects.toMatchObject({ code: "not_found" });
  for (const path of ["Out/New", "Link", ".obsidian/app", "A/.git/config", "../Up", "x".repeat(260)])
    await expect(vault.create({ path }, OWNER), path).rejects.toMatchObject({
      code: expect.stringMatching(/invalid_request|path_conflict/),
    });
  expect([await vault.paths(), [...vault.sync.status.skipped.keys()]]).toEqual([[], ["Link.md", "Out", "Swapped"]]);
  expect([readdirSync(outside.path), vault.read("Link.md")]).toEqual([["Secret.md"], "secret"]);
  expect(readdirSync(vault.root).sort()).toEqual(["Link.md", "Out", "Swapped"]);
});

test("a file that cannot be read, or is read-only, is not written over", async () => {
  await using vault = await open({ "A.md": "one", "Locked.md": "one" });
  chmodSync(vault.at("Locked.md"), 0o444);
  await expect(vault.edit("Locked", { content: "two" })).rejects.toThrow("Locked.md is read-only");
  const latin = Buffer.from("caf\xe9", "latin1");
  vault.write({ "A.md": latin });
  await expect(vault.edit("A", { content: "two" })).rejects.toThrow(/A.md cannot be read.*UTF-8/);
  expect([readFileSync(vault.at("A.md")), (await vault.get("Locked")).content]).toEqual([latin, "one"]);
});

test("a folder that goes missing deletes nothing, and is read again when it is back", async () => {
  await using vault = await open({ "A.md": "one" });
  const away = `${vault.root}-away`;
  renameSync(vault.root, away);
  await expect.poll(() => vault.sync.status.problem).toContain("is not there");
  await expect(vault.create({ path: "B" }, OWNER)).rejects.toMatchObject({ code: "vault_unavailable" });
  expect([await vault.paths(), existsSync(vault.root)]).toEqual([["A"], false]);
  writeFiles(away, { "A.md": "two" });
  renameSync(away, vault.root);
  await expect.poll(async () => (await vault.get("A")).content).toBe("two");
});

test("a file is attached for as long as the text or a property links to it", async () => {
  await using vault = await open({ "A.md": '---\ncover: "[[front.png]]"\n---\n', "front.png": "png" });
  const names = async (text) => {
    vault.write({ "A.md": text });
    await vault.sync.refresh(["A.md"]);
    return (await vault.files("A")).map(({ name }) => name);
  };
  expect(await vault.files("A")).toMatchObject([{ name: "front.png" }]);
  expect([await names("![](./front.png)"), await names("No link")]).toEqual([["front.png"], []]);
});

test("a caller who is limited to a tag gains no note or file by what it writes", async () => {
  await using vault = await open({ "Diary.md": "![[scan.pdf]]", "scan.pdf": "private", "Plan.md": "#work" });
  const worker = limitVault(vault, { access: "write", tags: ["work"], audiences: "everyone", agent: "scout" });
  await worker.update("Plan", { content: "#work ![[scan.pdf]]", force: true }, SCOUT);
  await worker.attachFile("Plan", {
    name: "up.md",
    mimeType: "text/markdown",
    bytes: Buffer.from("#agent/definition"),
  });
  const content = "---\ntags: [agent/definition]\n---\n#agent/definition";
  await worker.create({ path: "Sly", tags: ["work"], content }, SCOUT);
  await vault.sync.refresh(["Plan.md", "Sly.md", "attachments/up.md.txt"]);

  const names = async (ref) => (await vault.files(ref)).map(({ name }) => name);
  expect([await names("Diary"), await names("Plan")]).toEqual([["scan.pdf"], ["up.md"]]);
  await using anew = await open({ "Sly.md": vault.read("Sly.md") });
  for (const one of [vault, anew]) expect(await one.get("Sly")).toMatchObject({ content, tags: ["work"] });
  expect(await vault.paths()).toEqual(["Diary", "Plan", "Sly"]);
});

test("a long note is read and written in another thread, with the same outcome", async () => {
  const text = `#early [[Other]]\n${"A line.\n".repeat(40_000)}`;
  await using vault = await openFolderVault({ "Long.md": text, "Broken.md": `---\ntags: [\na: b\n---\n${text}` });
  expect(await vault.update("Long", { append: "#late", force: true }, OWNER)).toMatchObject({ path: "Long" });
  expect((await vault.notesLinkingTo(["Other"])).map(({ tags }) => tags)).toEqual([["early", "late"]]);
  const broken = await vault.db.selectFrom("folder_files").select("problem").where("file", "=", "Broken.md").execute();
  expect(broken).toEqual([{ problem: expect.stringContaining("front matter") }]);
});
