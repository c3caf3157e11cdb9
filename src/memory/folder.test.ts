import { execFileSync } from "node:child_process";
import { linkSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../test/support/scratch.ts";
import { memoryIn, withoutLinesFor } from "./folder.ts";

/** A home with these memory files, and beside it a folder that is none of the agent's business. */
function homeWith(files: Record<string, string | Buffer>) {
  const scratch = scratchFolder();
  const [root, outside] = [join(scratch.path, "home/.claude-memory"), join(scratch.path, "outside")];
  for (const [name, content] of Object.entries({ ...files, "../../outside/secret.md": "secret" })) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  const secret = join(outside, "secret.md");
  return Object.assign(scratch, { root, outside, secret, memory: memoryIn(dirname(root)) });
}

test("no link is followed and no pipe is waited on, to read, to edit or to erase", async () => {
  using home = homeWith({ "big.md": "x".repeat(300_000), "binary.md": Buffer.from([0xff]), "sub/deep.md": "deep" });
  const { root, outside, secret, memory } = home;
  symlinkSync(secret, join(root, "link.md"));
  symlinkSync(outside, join(root, "folder"));
  linkSync(secret, join(root, "hard.md"));
  execFileSync("mkfifo", [join(root, "MEMORY.md")]);

  const { files } = await memory.list({});
  expect(files.flatMap(({ name, problem }) => (problem ? [] : name)).sort()).toEqual(["binary.md", "sub/deep.md"]);
  expect(files).toHaveLength(7);
  for (const [name, code] of Object.entries({
    ...{ "link.md": "conflict", "hard.md": "conflict", "MEMORY.md": "conflict", "big.md": "conflict", sub: "conflict" },
    ...{ "folder/secret.md": "not_found", "missing.md": "not_found", "binary.md": "invalid_request" },
    ...{ "../../outside/secret.md": "invalid_request", [secret]: "invalid_request", "a\0": "invalid_request" },
  })) {
    await expect(memory.read({ name }), name).rejects.toMatchObject({ code });
    await expect(memory.edit({ name, text: "new", version: "" }), name).rejects.toMatchObject({ code });
  }
  await expect(memory.erase({ name: "folder/secret.md" })).rejects.toMatchObject({ code: "not_found" });
  await memory.erase({ name: "link.md" });
  await memory.eraseAll({});
  expect([readdirSync(root), readFileSync(secret, "utf8")]).toEqual([[], "secret"]);
});

test("a link in the place of the whole folder is reported, and erased without what it leads to", async () => {
  using home = homeWith({ "tea.md": "green" });
  const { root, outside, memory } = home;
  rmSync(root, { recursive: true });
  expect(await memory.list({})).toEqual({ files: [], warnings: [] });
  symlinkSync(outside, root);

  expect(await memory.list({})).toEqual({ files: [], warnings: [expect.stringContaining("is not followed")] });
  await expect(memory.read({ name: "secret.md" })).rejects.toMatchObject({ code: "not_found" });
  await memory.eraseAll({});
  expect([readdirSync(dirname(root)), readdirSync(outside)]).toEqual([[], ["secret.md"]]);
});

test("a list is cut short and says so, and erasing all reaches what it leaves out", async () => {
  const many = Object.fromEntries(Array.from({ length: 520 }, (_, index) => [`${index}.md`, ""]));
  using home = homeWith({ ...many, "MEMORY.md": "", "a/b/c/d/e/f.md": "" });
  if (process.platform === "linux") writeFileSync(Buffer.from([...Buffer.from(`${home.root}/`), 0xff]), "");

  const { files, warnings } = await home.memory.list({});
  expect(files.length).toBeLessThanOrEqual(500);
  expect([files[0]?.name, warnings.join()]).toEqual(["MEMORY.md", expect.stringContaining("Only 500")]);
  await home.memory.eraseAll({});
  expect(readdirSync(home.root)).toEqual([]);
});

test("a change that was not seen is neither overwritten nor erased", async () => {
  using home = homeWith({ "tea.md": "green" });
  const { root, memory } = home;
  const { version } = await memory.read({ name: "tea.md" });
  await expect(memory.edit({ name: "tea.md", text: "é".repeat(140_000), version })).rejects.toThrow("256 KB");
  writeFileSync(join(root, "tea.md"), "black");

  await expect(memory.edit({ name: "tea.md", text: "mint", version })).rejects.toThrow("has changed");
  await expect(memory.erase({ name: "tea.md", version })).rejects.toThrow("has changed");
  expect(readFileSync(join(root, "tea.md"), "utf8")).toBe("black");
});

test.each([
  ["- [Tea](my tea.md) — green\r\n- [Cat](cat.md)\r\n", "- [Cat](cat.md)\r\n"],
  ["# Index\n* [Tea](./my%20tea.md)", "# Index\n"],
  ["- [Tea](my tea.md) and [cat](cat.md)\n", "- [Tea](my tea.md) and [cat](cat.md)\n"],
  ["- [Old](old/my tea.md)\nSee [tea](my tea.md).\n", "- [Old](old/my tea.md)\nSee [tea](my tea.md).\n"],
])("an erased file takes only its own line from the index %j", (index, rest) => {
  expect(withoutLinesFor(index, "my tea.md")).toBe(rest);
});
