import { describe, expect, test } from "vitest";
import { openRemoteVault } from "../../../test/support/remote-vault/client.ts";
import { startRemoteVault } from "../../../test/support/remote-vault/server.ts";
import { OTHER, OWNER, openVault, SCOUT, vaultApi } from "../../../test/support/vault.ts";
import { indexNoteLinks } from "../../db/migrations/002/note-links.ts";
import { vaultTools } from "../../mcp/vault-tools.ts";
import { accessWithin } from "../access.ts";
import { updateNote } from "../answers.ts";
import { storeFile } from "../embedded/files.ts";
import { createNoteHistory } from "../history/history.ts";
import { undoTurn } from "../history/turn-changes.ts";
import { limitVault } from "../limits.ts";
import { showLinks } from "./note-links.ts";

const ALL = { access: "admin", audiences: "everyone" };
const ADA = {
  access: "write",
  audiences: { own: "ada" },
  sharedTags: [
    { tag: "read", access: "read" },
    { tag: "write", access: "write" },
  ],
};
const png = (name) => ({ name, mimeType: "image/png", bytes: new Uint8Array([1]) });

/** A vault with these notes, each given by its path as a text or a draft. */
async function vaultWith(notes, kind?) {
  const vault = await openVault(kind);
  for (const [path, note] of Object.entries(notes))
    await vault.create({ path, ...(typeof note === "string" ? { content: note } : note) }, OWNER);
  return Object.assign(vault, {
    place: (place) => vault.change((tx) => storeFile(tx, { ...png(place.split("/").at(-1)), place })),
    text: async (ref) => (await vault.get(ref)).content,
  });
}

const move = (vault, ref, path, writer = OWNER) => updateNote(vault, ref, { path, force: true }, writer);
const sources = async (vault, ref) => (await showLinks(vault, ref)).backlinks.map(({ path }) => path);

async function targets(vault, ref) {
  const { links } = await showLinks(vault, ref);
  return Object.fromEntries(
    links.map(({ link, note, file, missing }) => [link, note?.path ?? file?.path ?? { missing }]),
  );
}

describe.each(["sqlite", "postgres"])("on %s", (kind) => {
  test("links lead to notes and files, and backlinks follow each edit", async () => {
    const content = `[[ROOF|it]] [[Old/Roof#Tiles]] [a](../Café%20plan.md) [b](<Near by.md>) [c](https://x.test/Roof)
![[a.png]] ![](img/b.png) [[Nowhere]] [d](New.md) ![[gone.png]] \`[[Code]]\` [[nul\0]]`;
    const home = { content, metadata: { see: ["[[Prop]]"] } };
    await using vault = await vaultWith(
      { "A/Roof": "", "A/Old/Roof": "", "Café plan": "", "H/Near by": "", Code: "", Prop: "", "H/Home": home },
      kind,
    );
    await vault.attachFile("H/Home", png("a.png"));
    await vault.place("elsewhere/a.png");
    const placed = await vault.place("H/img/b.png");
    expect(await targets(vault, "H/Home")).toMatchObject({
      ROOF: "A/Roof",
      "Old/Roof": "A/Old/Roof",
      "../Café plan.md": "Café plan",
      "Near by.md": "H/Near by",
      "a.png": (await vault.attachments("H/Home"))[0].path,
      "img/b.png": placed.path,
      Nowhere: { missing: "Nowhere" },
      "New.md": { missing: "H/New" },
      "gone.png": { missing: undefined },
      Prop: "Prop",
    });
    for (const ref of ["A/Roof", "Café plan", "Prop"]) expect(await sources(vault, ref)).toEqual(["H/Home"]);
    expect(await sources(vault, "Code")).toEqual([]);

    await vault.update("H/Home", { tags: { add: ["t"] }, force: true }, OWNER);
    expect(await sources(vault, "A/Roof")).toEqual(["H/Home"]);
    await vault.update("H/Home", { content: "One\nSee [[code]] too\nThree", force: true }, OWNER);
    expect(await vault.notesLinkingTo(["Roof"])).toEqual([]);
    expect((await showLinks(vault, "Code")).backlinks).toMatchObject([{ excerpt: "See [[code]] too" }]);

    await vault.db.deleteFrom("note_facets").where("name", "like", "link-%").execute();
    await indexNoteLinks(vault.db);
    expect(await sources(vault, "Code")).toEqual(["H/Home"]);
  });
});

test("a rename rewrites only the targets of links, each in its own style", async () => {
  const cases = [
    ["[[Roof]] [[roof|the roof]] ![[Roof#Tiles|x]]", "[[New (1)]] [[New (1)|the roof]] ![[New (1)#Tiles|x]]"],
    ["[[P/Roof]] [[Roof.md]] [[ Roof ]]", "[[Q/R/New (1)]] [[New (1).md]] [[ New (1) ]]"],
    ["| a |\n| - |\n| [[Roof\\|it]] |", "| a |\n| - |\n| [[New (1)\\|it]] |"],
    ['[Roof](../P/Roof.md#tiles "Roof")', '[Roof](../Q/R/New%20%281%29.md#tiles "Roof")'],
    ["[a](<../P/Roof.md#x>) [b](/P/Roof.md)", "[a](<../Q/R/New (1).md#x>) [b](/Q/R/New%20%281%29.md)"],
    ["`[[Roof]]` Roof [[Roofer]] [[Other/Roof]] [c](https://x.test/Roof.md)\n\n```\n[[Roof]]\n```"],
  ];
  const whole = (side) => cases.map((pair) => pair[side] ?? pair[0]).join("\n\n");
  await using vault = await vaultWith({
    "P/Roof": "",
    "Other/Roof": "",
    "H/Home": { content: whole(0), metadata: { up: "[[Roof]]", all: ["x", "[[Roof|r]]"], plain: "Roof" } },
    Said: { content: "[[Roof]]", tags: ["agent/message"] },
  });
  const { body } = await vaultApi(vault).call("PATCH /notes/P/Roof", { path: "Q/R/New (1)", force: true });
  expect(await vault.text("H/Home")).toBe(whole(1));
  expect((await vault.get("H/Home")).metadata).toEqual({
    up: "[[New (1)]]",
    all: ["x", "[[New (1)|r]]"],
    plain: "Roof",
  });
  expect(await vault.text("Said")).toBe("[[Roof]]");
  expect(body.relinked).toEqual({ links: 12, notes: 1, left: 0 });
});

test("a moved note keeps its own links, and takes over none of a namesake's", async () => {
  await using vault = await vaultWith({
    "A/Near": "",
    "Deep/Down/Plan": "",
    Index: "[[Plan]] [[Draft]]",
    "A/Draft": "[n](Near.md) [[Near]] ![](img/a.png) [later](./Later.md) [[Draft#Top]]",
  });
  await vault.place("A/img/a.png");
  const moved = await move(vault, "A/Draft", "B/Plan");
  expect(moved.content).toBe("[n](../A/Near.md) [[Near]] ![](../A/img/a.png) [later](../A/Later.md) [[Plan#Top]]");
  expect(await vault.text("Index")).toBe("[[Down/Plan]] [[Plan]]");
  expect((await move(vault, "B/Plan", "B/C# notes")).relinked).toEqual({ links: 0, notes: 0, left: 2 });
});

test("an agent's rename is taken back with its turn, and an owner's approves nothing", async () => {
  await using vault = await vaultWith({ Roof: "", Home: "[[Roof]]" });
  const tools = vaultTools(vault, ALL, () => ({ ...SCOUT, messageId: "m1" }));
  await tools.find(({ name }) => name === "update-note").call({ id: "Roof", path: "Attic", force: true });
  expect(await vault.text("Home")).toBe("[[Attic]]");
  const open = async () => ({ limited: vault, history: createNoteHistory(vault.db, vault, ALL) });
  expect(await undoTurn(vault.db, "m1", open, OWNER)).toEqual({ restored: 2, left: [] });
  expect(await targets(vault, "Home")).toEqual({ Roof: "Roof" });

  const metadata = { description: "[[Roof]]" };
  await vault.create({ path: "Def", content: "Read [[Roof]]", tags: ["agent/definition"], metadata }, OTHER);
  await move(vault, "Roof", "Loft");
  expect((await vault.changes(undefined, 99)).find(({ note }) => note?.path === "Def")).toMatchObject({
    note: { content: "Read [[Loft]]" },
    foreign: { content: true, metadata: ["description"] },
  });
});

test("links, backlinks, files and renames keep within what a caller sees and may write", async () => {
  await using vault = await vaultWith({
    Plan: "[[Rules]]",
    Rules: { content: "[[Plan]] ![[secret.png]] ![[open.png]]", tags: ["read"] },
    List: { content: "[[Plan]]", tags: ["write"] },
  });
  await vault.attach("Plan", await vault.place("secret.png"));
  const open = await vault.attach("List", await vault.place("open.png"));
  const ada = limitVault(vault, ADA);
  expect(await targets(ada, "Rules")).toEqual({
    Plan: { missing: "Plan" },
    "secret.png": { missing: undefined },
    "open.png": open.path,
  });
  expect(await sources(ada, "Rules")).toEqual([]);
  await expect(showLinks(ada, "Plan")).rejects.toMatchObject({ code: "not_found" });
  await expect(ada.detach("List", open.path)).rejects.toMatchObject({ code: "forbidden" });

  await ada.create({ path: "Plan" }, OTHER);
  const own = await ada.create({ content: "[[Plan]]", tags: ["read"] }, OTHER);
  await move(vault, "Plan", "Private name");
  expect(await vault.text(own.id)).toBe("[[Plan]]");
  await vault.update("List", { content: "[[Plan]]", force: true }, OWNER);
  await move(ada, "Plan", "Hers", OTHER);
  expect([await vault.text(own.id), await vault.text("List")]).toEqual(["[[Hers]]", "[[Plan]]"]);

  const accessTo = await accessWithin(vault, ADA);
  expect(await Array.fromAsync([own.id, "List", "Rules"], async (ref) => accessTo(await ada.get(ref)))).toEqual([
    { canChange: true, canDelete: true, isShared: false },
    { canChange: true, canDelete: false, isShared: true },
    { canChange: false, canDelete: false, isShared: true },
  ]);
});

test("a file that is taken off stays for the other notes that have it, also in the trash", async () => {
  await using vault = await vaultWith({ A: "", B: "", C: "" });
  const { path } = await vault.storeFile(png("a.png"));
  for (const ref of ["A", "B", "C"]) await vault.attach(ref, { path });
  const { call } = vaultApi(vault);
  const detach = async (ref) => (await call(`DELETE /notes/${ref}/attachments?path=${path}`)).status;
  expect([await detach("A"), await detach("A")]).toEqual([200, 404]);
  await call("DELETE /notes/C");
  await detach("B");
  await call("POST /notes/C/restore");
  expect([...(await (await vault.files("C"))[0].read())]).toEqual([1]);
  await call("DELETE /notes/C/versions");
  await detach("C");
  await call("DELETE /trash");
  expect(await vault.db.selectFrom("blobs").selectAll().execute()).toEqual([]);
});

test("a file from a folder stays while another note links to it", async () => {
  await using vault = await vaultWith({ Imported: "![[a.png]] ![[b.png]]", Later: "![[a.png]]" });
  const [a, b] = [await vault.place("img/a.png"), await vault.place("img/b.png")];
  for (const file of [a, b]) await vault.attach("Imported", file);
  await vault.remove("Imported");
  expect([await targets(vault, "Later"), await vault.storedFile(b.path)]).toEqual([{ "a.png": a.path }, undefined]);
});

test("in a remote vault, links, backlinks, renames and files work through its list and its search", async () => {
  await using vault = await openRemoteVault(await startRemoteVault());
  await vault.create({ path: "P/Old roof" }, OWNER);
  await vault.create({ path: "Wiki", content: "[[old roof]]" }, OWNER);
  await vault.create({ path: "Plain", content: "[it](P/Old%20roof.md)" }, OWNER);
  await vault.create({ path: "Words", content: "An old roof" }, OWNER);
  expect((await sources(vault, "P/Old roof")).sort()).toEqual(["Plain", "Wiki"]);
  expect((await move(vault, "P/Old roof", "P/New")).relinked).toEqual({ links: 2, notes: 2, left: 0 });
  expect(await targets(vault, "Plain")).toEqual({ "P/New.md": "P/New" });

  const { path } = await vault.attach("Wiki", await vault.storeFile(png("a.png")));
  await vault.update("Wiki", { content: `![[${path}|a.png]]`, force: true }, OWNER);
  expect(await targets(vault, "Wiki")).toEqual({ [path]: path });
  await vault.detach("Wiki", path);
  expect(await vault.attachments("Wiki")).toEqual([]);
});
