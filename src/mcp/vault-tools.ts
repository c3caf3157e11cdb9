import { z } from "zod";
import { FIRST_OWNER } from "../core/audience.ts";
import type { Vault, VaultLimits, Writer } from "../core/ports/vault.ts";
import type { Tool } from "../core/tools.ts";
import {
  createNotes,
  deleteNote,
  deleteTag,
  listTags,
  pageOfNotes,
  showNote,
  showTag,
  updateNote,
} from "../vault/answers.ts";
import {
  batchOf,
  noteCreation,
  noteDraft,
  noteOrder,
  notePatch,
  noteQuery,
  tagDeclaration,
  tagName,
} from "../vault/input.ts";
import { limitVault } from "../vault/limits.ts";
import { audienceOf } from "../vault/limits-rules.ts";
import { tool } from "./tool.ts";

/** More than a model reads at once. A list that is cut here says where it goes on. */
const PAGE_BYTES = 2 ** 20;

const ref = z.string().describe("The note's id or path.");
const OWN_NOTES =
  " You see only the notes that you created. If you are asked about others, say that the owner can grant them with " +
  "`vault` in your definition. Any path that you give is taken to lie in a folder of your own.";

/** The tools for using `vault` within `limits`. Their inputs are strict, so that a model hears of a misspelt field. */
export function vaultTools(vault: Vault, limits: VaultLimits, writer: () => Writer): Tool[] {
  const limited = limitVault(vault, limits);
  if (limits.access === "read") return readingTools(limited, limits);
  const forTags = limits.creator === undefined && audienceOf(limits) === FIRST_OWNER ? tagTools(limited, writer) : [];
  return [...readingTools(limited, limits), ...writingTools(limited, writer), ...forTags];
}

function readingTools(vault: Vault, limits: VaultLimits): Tool[] {
  const notes = limits.creator === undefined ? undefined : "own";
  return [
    tool({
      name: "query-notes",
      description:
        "Read one note in full by `id`, or list the notes that pass all the given filters. `search` takes words or " +
        "a whole question, and gives the best notes first, each with its best `passage`. With `sort` asc, desc or " +
        "updated, every word must occur instead. Any other list is oldest first. A list gives previews: set " +
        "`include_content` for whole texts." +
        (notes ? OWN_NOTES : ""),
      input: noteQuery
        .extend({ id: ref.optional(), sort: noteOrder.optional(), include_attachments: z.boolean().optional() })
        .strict(),
      run: async ({ id, include_attachments, ...query }) => {
        if (id) return showNote(vault, id, include_attachments);
        const sort = query.sort ?? (query.search?.trim() && query.cursor === undefined ? "relevance" : "asc");
        const page = await pageOfNotes(vault, { ...query, sort, maxBytes: PAGE_BYTES }, include_attachments);
        return (page.next_cursor ?? page.next_offset) === undefined ? page.notes : page;
      },
    }),
    tool({
      name: "list-tags",
      description: "List the vault's tags and how many notes carry each. Look here before you make up a new tag.",
      input: z.strictObject({
        tag: tagName.optional().describe("Describe this tag alone."),
        include_schema: z.boolean().optional().describe("Also give each tag's metadata fields."),
      }),
      async run({ tag, include_schema }) {
        if (tag) return showTag(vault, tag);
        const tags = await listTags(vault);
        return include_schema ? tags : tags.map((listed) => ({ ...listed, fields: undefined }));
      },
    }),
    tool({
      name: "vault-info",
      description: "The vault's name, your access to it, and the tags that you are limited to, if any.",
      input: z.strictObject({ include_stats: z.boolean().optional().describe("Also count its notes and tags.") }),
      async run({ include_stats }) {
        const counts = include_stats ? await vault.count() : undefined;
        const stats = counts && { totalNotes: counts.notes, tagCount: counts.tags.size };
        return { name: vault.name, access: limits.access, notes, scoped_tags: limits.tags, stats };
      },
    }),
  ];
}

function writingTools(vault: Vault, writer: () => Writer): Tool[] {
  return [
    tool({
      name: "create-note",
      description:
        "Create a Markdown note, which lasts beyond this conversation. It needs `content` or a `path`. " +
        "To create several, all or none, give `notes` alone.",
      input: noteCreation.safeExtend({ notes: batchOf(noteDraft.strict()).optional() }).strict(),
      run: (creation) => createNotes(vault, creation, writer()),
    }),
    tool({
      name: "update-note",
      description:
        "Change a note's content, path, metadata or tags. Pass `if_updated_at`, the `updatedAt` that you last " +
        "read, so that you overwrite nobody; or `force: true` when that cannot matter, as for an `append`. " +
        "A new `path` also rewrites the links to the note.",
      input: notePatch.safeExtend({ id: ref }).strict(),
      run: ({ id, ...patch }) => updateNote(vault, id, patch, writer()),
    }),
    tool({
      name: "delete-note",
      description: "Move a note and its attachments to the trash, from which its person can bring it back.",
      input: z.strictObject({ id: ref }),
      run: ({ id }) => deleteNote(vault, id, writer()),
    }),
  ];
}

function tagTools(vault: Vault, writer: () => Writer): Tool[] {
  return [
    tool({
      name: "update-tag",
      description: "Declare what a tag means, or change that. A tag needs no declaration to be put on a note.",
      input: tagDeclaration.strict(),
      run: (declaration) => vault.declareTag(declaration),
    }),
    tool({
      name: "delete-tag",
      description: "Take a tag off all its notes and drop its declaration. The notes stay.",
      input: z.strictObject({ tag: tagName }),
      run: ({ tag }) => deleteTag(vault, tag, writer()),
    }),
  ];
}
