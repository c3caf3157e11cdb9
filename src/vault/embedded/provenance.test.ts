import { expect, test } from "vitest";
import { OTHER, OWNER, openVault, SCOUT } from "../../../test/support/vault.ts";

const DEFINITION = { id: "d", content: "prompt", tags: ["agent/definition"], metadata: { a: 1, b: { x: 1, y: 2 } } };

async function openDefinition(draft = DEFINITION, creator = OWNER) {
  const vault = await openVault();
  await vault.create(draft, creator);
  const latest = async () => (await vault.changes(undefined, 9)).at(-1);
  /** The foreign keys, then "+content" if that is foreign too. */
  async function marks() {
    const { foreign } = await latest();
    return [...foreign.metadata.sort(), ...(foreign.content ? ["+content"] : [])].join(" ");
  }
  async function write(writer, patch) {
    await vault.update("d", { ...patch, force: true }, writer);
    return marks();
  }
  return Object.assign(vault, { latest, marks, write });
}

test("another writer marks what it changes or removes, and not what it repeats", async () => {
  await using vault = await openDefinition();
  expect(await vault.write(OTHER, { content: "prompt", metadata: { a: 1, b: { y: 2, x: 1 }, c: null } })).toBe("");
  expect(await vault.write(OTHER, { metadata: { a: null, c: 3 } })).toBe("a c");
  expect(await vault.write(SCOUT, { append: "!", metadata: { a: 1 } })).toBe("a c +content");
});

test("the owner clears only the keys that it states, and the content only by replacing it", async () => {
  await using vault = await openDefinition(DEFINITION, OTHER);
  expect(await vault.write(OWNER, { path: "P", tags: { add: ["agent/job"] } })).toBe("a b +content");
  expect(await vault.write(OWNER, { append: "!", prepend: "!", metadata: { a: 1 } })).toBe("b +content");
  expect(await vault.write(OWNER, { content_edit: { old_text: "!prompt!", new_text: "mine" } })).toBe("b +content");
  expect(await vault.write(OWNER, { content: "mine" })).toBe("b");
  expect(await vault.write(OWNER, { metadata: { b: null } })).toBe("");
});

test("if_exists marks and clears like the patch that it amounts to", async () => {
  await using vault = await openDefinition();
  await vault.create({ ...DEFINITION, metadata: { a: 1, c: 3 }, if_exists: "replace" }, OTHER);
  await vault.create({ ...DEFINITION, if_exists: "ignore" }, OWNER);
  expect(await vault.marks()).toBe("b c");
  await vault.create({ ...DEFINITION, if_exists: "replace" }, OWNER);
  expect(await vault.marks()).toBe("");
});

test.each([
  ["adding it", (vault) => vault.write(OTHER, { tags: { add: ["#Agent/definition"] } })],
  ["an upsert", (vault) => vault.create({ id: "d", tags: ["agent"], if_exists: "update" }, OTHER)],
  ["a rename", (vault) => vault.renameTag("draft", "agent/definition", OTHER)],
])("all of a note is foreign once another writer gives it an agent tag by %s", async (_, addTag) => {
  await using vault = await openDefinition({ ...DEFINITION, tags: ["draft", "agent/job"] });
  expect(await vault.write(OTHER, { tags: { add: ["agents", "agent/job"] } })).toBe("");
  await addTag(vault);
  expect(await vault.marks()).toBe("a b +content");
});

test("deleting a note and creating it anew does not hide a dropped key", async () => {
  await using vault = await openDefinition();
  await vault.remove("d", { writer: OWNER });
  expect(await vault.marks()).toBe("");
  await vault.create({ ...DEFINITION, metadata: { c: 3 } }, OTHER);
  expect(await vault.marks()).toBe("a b c +content");
  await vault.remove("d");
  await vault.create({ ...DEFINITION, metadata: {} }, OWNER);
  expect(await vault.marks()).toBe("");
});

test("an annotation neither marks nor clears", async () => {
  await using vault = await openDefinition();
  await vault.write(OTHER, { metadata: { a: 2 } });
  await vault.annotate("d", { a: 3, status: "pending" });
  expect(await vault.marks()).toBe("a");
});

test("an agent stays the writer until the owner writes", async () => {
  await using vault = await openDefinition();
  const agent = { ...SCOUT, messageId: "m1" };
  const seen = [];
  for (const writer of [OTHER, agent, OTHER, OWNER, OTHER]) {
    await vault.write(writer, {});
    seen.push((await vault.latest()).writer);
  }
  expect(seen).toEqual([OTHER, agent, agent, OWNER, OTHER]);
});
