import { buffer } from "node:stream/consumers";
import { create, entries } from "tar";
import { expect, test } from "vitest";
import { OWNER, openVault } from "../../../test/support/vault.ts";
import { historyEntries } from "./history-export.ts";

const ADA = { kind: "other", audience: "ada" };
const upload = (name) => ({ name, mimeType: "text/plain", bytes: Buffer.from(`in ${name}`), audience: "ada" });

test("a person's export has their earlier versions and their trash, with its files, and nobody else's", async () => {
  await using vault = await openVault();
  for (const [path, writer] of [
    ["Plans/Roof", ADA],
    ["Old", ADA],
    ["Diary", OWNER],
  ]) {
    await vault.create({ path, content: "one", tags: ["home"] }, writer);
    await vault.update(path, { content: "two", force: true }, writer);
  }
  await vault.update("Plans/Roof", { content: "three", force: true }, OWNER);
  await vault.attachFile("Old", upload("a.txt"));
  for (const [path, name] of [
    ["Plans/Roof", "b.txt"],
    ["Diary", "c.txt"],
  ])
    await vault.detach(path, (await vault.attach(path, await vault.storeFile(upload(name)))).path);
  for (const path of ["Old", "Diary"]) await vault.remove(path);

  const files = {};
  for await (const entry of entries(await buffer(create({}, [historyEntries(vault.db, "ada")]))))
    files[entry.path.replace("tandem-history/", "")] = Buffer.from(await entry.bytes()).toString();
  expect(files).toEqual({
    "versions/Plans/Roof/1.md": expect.stringMatching(/home.*---\none$/s),
    "versions/Plans/Roof/2.md": expect.stringMatching(/---\ntwo$/),
    "trash/Old/1.md": expect.stringMatching(/---\none$/),
    "trash/Old/2.md": expect.stringMatching(/\[\[files\/a.txt\]\].*---\ntwo$/s),
    "files/a.txt": "in a.txt",
    "files/b.txt": "in b.txt",
  });
});
