import { buffer } from "node:stream/consumers";
import * as fc from "fast-check";
import { entries } from "tar";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/scratch.ts";
import { SOAK } from "../../../test/support/soak.ts";
import { OTHER, OWNER, openVault } from "../../../test/support/vault.ts";
import { TandemError } from "../../core/errors.ts";
import { parseNoteText } from "../markdown/note-text.ts";
import { createNamer } from "./names.ts";
import { readNoteFile, writeNoteFile } from "./note-file.ts";
import { createTransfer } from "./transfer.ts";

const NO_RULES = { granted: async () => undefined, markAsHandled: () => ({}), placeholder: async () => undefined };
const read = (bytes, file) => readNoteFile(parseNoteText(bytes), file);
const AWKWARD = [
  ...["a", "A", "é", "e\u0301", "ß", "SS", "CON", "nul.txt", "x.md", ".git", ".tandem", "..", "end.", " ", "007"],
  ...[
    "a:b",
    "a\\b",
    "q?",
    "#t",
    "[[x]]",
    "attachments",
    "tags",
    "tandem-id",
    "null",
    "true",
    "'",
    '"',
    "- x",
    "ü".repeat(130),
  ],
];
const word = fc.oneof(fc.constantFrom(...AWKWARD), fc.string({ unit: "binary", minLength: 1, maxLength: 6 }));
const text = fc
  .array(
    fc.oneof(word, fc.constantFrom("---\n", "\n", "\r\n", "\r", "\0", "\t", "\ufeff", "\ud83d", "\u00a0", "\u2028")),
  )
  .map((parts) => parts.join(""));
const metadata = fc.dictionary(word, fc.oneof(text, fc.jsonValue({ stringUnit: "binary", maxDepth: 2 })), {
  maxKeys: 4,
});
const file = fc.record({ name: word, mimeType: fc.constantFrom("image/png", "text/markdown"), bytes: fc.uint8Array() });
const draft = fc.record(
  {
    id: word,
    path: fc.array(word, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/")),
    content: text,
    tags: fc.array(word, { maxLength: 3 }),
    metadata,
    files: fc.subarray([0, 1, 2]),
    byOwner: fc.boolean(),
  },
  { requiredKeys: ["content", "files"] },
);

/** All that can be asked of a vault, apart from who wrote last. */
async function everything(vault) {
  const notes = await Array.fromAsync(vault.records.notes("everyone"), ({ note, foreign, attachments }) => ({
    note,
    foreign,
    attachments,
  }));
  const paths = await vault.db.selectFrom("stored_files").select("path").orderBy("path").execute();
  const files = await Array.fromAsync(paths, async ({ path }) => {
    const { chunks, noteIds, ...stored } = await vault.storedFile(path);
    return { ...stored, bytes: await buffer(chunks()) };
  });
  return { notes, files, tags: await vault.declaredTags() };
}

test("any vault comes back from its export exactly, and a second import changes nothing", async () => {
  using scratch = scratchFolder();
  const transferOf = (vault) =>
    createTransfer({ vault, importRules: NO_RULES, scratch: scratch.path, caughtUp: async () => {} });
  const vaults = fc.tuple(fc.array(draft, { minLength: 40, maxLength: 60 }), fc.tuple(file, file, file, file));

  for (const [drafts, files] of await fc.sample(vaults, { seed: 1941, numRuns: SOAK ? 10 : 1 })) {
    await using before = await openVault();
    await using after = await openVault();
    const stored = await Array.fromAsync(files, before.storeFile);
    await before.declareTag({ tag: "todo", description: "To do", parent_names: ["work"], fields: { due: {} } });
    await before.createMany(
      ["z", "y", "x", "w"].map((path) => ({ path })),
      OWNER,
    );
    for (const { files, byOwner, ...note } of drafts) {
      const made = await before.create(note, byOwner ? OWNER : OTHER).catch((error) => {
        if (!(error instanceof TandemError)) throw error;
      });
      for (const at of made ? files : [])
        await before.attach(made.id, { ...stored[at], mimeType: `x/${files.length}` });
    }

    const { notes, archive } = await transferOf(before).exportArchive({ audiences: "everyone" });
    const bytes = await buffer(archive);
    const run = async () =>
      (await Array.fromAsync(transferOf(after).importArchive([bytes], { trust: true }))).at(-1).counts;
    expect(notes).toBeGreaterThan(10);
    expect(await run()).toMatchObject({ added: notes, failed: 0, skipped: 0 });
    expect(await run()).toMatchObject({ unchanged: notes });
    expect(await everything(after)).toEqual(await everything(before));
    for await (const { path } of entries(bytes)) expect(path).toMatch(/^tandem-vault\/([^.]|\.tandem\/vault\.json$)/);
  }
});

test("any content, tags and metadata survive being written as a file", async () => {
  const tags = fc.uniqueArray(word.filter((tag) => /^[^#\s](.*\S)?$/.test(tag) && !tag.includes(",")));
  await fc.assert(
    fc.property(text, tags, metadata, (content, tags, fields) => {
      const entries = Object.entries(JSON.parse(JSON.stringify(fields))).filter(([, value]) => value !== null);
      const note = {
        id: "n",
        path: "n",
        content,
        tags,
        metadata: Object.fromEntries(entries),
        order: 0,
        attachments: [],
      };
      expect(read(Buffer.from(writeNoteFile(note, "n.md")), "n.md")).toEqual(note);
    }),
    { seed: 1941, numRuns: 500 },
  );
});

test("names that a file system refuses or confuses are told apart", () => {
  const { fileFor } = createNamer();
  const paths = ["Plan", "plan", "PLAN", "Work/a", "work/b", "Plan.md/c", "aux", "What? Now: this", ".hidden", "dot."];
  const files = [...paths, "../../etc/passwd", "é", "e\u0301", "x".repeat(300)].map((path) =>
    fileFor(path.split("/").slice(0, -1), path.split("/").at(-1), ".md"),
  );
  expect(files).toEqual([
    ...["Plan.md", "plan 2.md", "PLAN 3.md", "Work/a.md", "Work/b.md", "Plan.md 2/c.md", "aux_.md"],
    ...[
      "What- Now- this.md",
      "_hidden.md",
      "dot_.md",
      "__/__/etc/passwd.md",
      "é.md",
      "é 2.md",
      `${"x".repeat(200)}.md`,
    ],
  ]);
});

test.each([
  ["clean", Buffer.from("---\ntags: [home, todo]\ndue: 2027-03-01\n---\nCafé\n")],
  ["BOM and CRLF", Buffer.from("\ufeff---\r\ntags: [home, todo]\r\ndue: 2027-03-01\r\n---\r\nCafé\r\n")],
  ["a list in text", Buffer.from("---\ntags: home, #todo\ndue: 2027-03-01\n---\nCafé\n")],
  ["hash signs", Buffer.from("\n--- \ntags: #home #todo\ndue: 2027-03-01\nempty:\n---\nCafé\n")],
  ["tabs", Buffer.from('---\ntags:\n\t- #home\n\t- "#todo"\n\t-\ndue:\u00a02027-03-01\n---\nCafé\n')],
])("a file written by hand reads the same: %s", (_, bytes) => {
  const { path, content, tags, metadata } = read(bytes, "Home/Roof.md");
  expect([path, content, tags, metadata]).toEqual(["Home/Roof", "Café\n", ["home", "todo"], { due: "2027-03-01" }]);
});

test("block text among the properties stays as written", () => {
  const { metadata } = read(Buffer.from("---\nplan: |\n  - #one\n  a\u00a0b\ntags: [#x]\n---\n"), "a.md");
  expect(metadata).toEqual({ plan: "- #one\na\u00a0b\n" });
});

test.each(["---\n\nText below a line\n", "---\nA poem\n---\nMore\n", "---\n# Title\n---\n"])(
  "dashes that are no front matter stay in the text: %j",
  (content) => expect(read(Buffer.from(content), "a.md")).toMatchObject({ content, metadata: {} }),
);
