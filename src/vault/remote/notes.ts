import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { hasCode, isRefusal, TandemError } from "../../core/errors.ts";
import { parse } from "../../core/parse.ts";
import type { Note, NoteDraft, NotePatch, Vault, Writer } from "../../core/ports/vault.ts";
import { eachDraft, metadata, noteDraft, notePatch, parseBatch } from "../input.ts";
import { noSuchNote } from "../missing.ts";
import {
  applyPatch,
  BLANK,
  draftAsPatch,
  idTaken,
  patchAsDraft,
  pathTaken,
  refsOfDraft,
  requireFit,
  requireNotEmpty,
  requirePrecondition,
  requireUnchanged,
} from "../patch.ts";
import { getById, getNote, notePath, RemoteNote, spellings } from "./listing.ts";
import type { NoteCache } from "./note-cache.ts";
import { ifThere, type Wire } from "./wire.ts";

const MAX_ROUNDS = 50;

/** A write that has been checked against the vault as it was. */
interface Plan {
  /** The note that it changes, if it makes no new one. */
  existing?: Note;
  write(): Promise<Note>;
}

type NoteMethods = Pick<Vault, "get" | "create" | "createMany" | "update" | "remove" | "annotate">;

/**
 * Writes in the words that every vault knows: a plain create, and a patch on condition that the note is as it was
 * read. Upserts and edits are worked out here, by the rules of the embedded vault.
 */
export function remoteNotes(wire: Wire, cache: NoteCache): NoteMethods {
  const get = (ref: string) => getNote(wire, ref);

  /** A vault lets an id equal another note's path, and then one note could pose as the other. */
  async function requireFreePath(path: string | undefined, ownId?: string): Promise<void> {
    // A vault reads it as a slash, which would lead into a folder that the caller may not write.
    if (path?.includes("\\")) throw new TandemError("invalid_request", '"path" must have no backslash. Use /.');
    const holder = path && (await get(path));
    if (holder && holder.id !== ownId) throw pathTaken(path);
  }

  function send(before: Note, patch: NotePatch): Promise<Note> {
    const after = applyPatch(before, patch);
    const body = {
      ...(after.content !== before.content && { content: after.content }),
      ...(after.path !== before.path && { path: after.path ?? "" }),
      // With tags alone, a vault would leave `updatedAt` as it is.
      metadata: patch.metadata ?? {},
      tags: {
        add: after.tags.filter((tag) => !before.tags.includes(tag)),
        remove: spellings(before.tags.filter((tag) => !after.tags.includes(tag))),
      },
      if_updated_at: before.updatedAt,
    };
    return wire.json("PATCH", notePath(before.id), RemoteNote, { body, mayBeMissing: true });
  }

  async function planRevision(existing: Note, patch: NotePatch, writer: Writer): Promise<Plan> {
    const after = applyPatch(existing, patch);
    requireFit(after, patch);
    if (after.path !== existing.path) await requireFreePath(after.path, existing.id);
    return {
      existing,
      write: () => cache.write({ ...after, id: existing.id }, patch, writer, () => send(existing, patch)),
    };
  }

  async function planDraft(draft: NoteDraft, writer: Writer): Promise<Plan> {
    for (const ref of refsOfDraft(draft)) {
      const existing = await get(ref);
      if (existing) {
        requireUnchanged(existing, draft.if_updated_at);
        if (draft.if_exists === "ignore") return { existing, write: async () => existing };
        return planRevision(existing, draftAsPatch(draft, existing), writer);
      }
      if (draft.if_updated_at !== undefined) throw noSuchNote(ref);
    }
    requireNotEmpty(draft);
    const patch = draftAsPatch(draft, BLANK);
    const body = { ...applyPatch(BLANK, patch), id: draft.id ?? randomUUID() };
    requireFit(body, patch);
    await requireFreePath(body.path);
    if (draft.id !== undefined && (await get(draft.id))) throw idTaken(draft.id);
    return { write: () => cache.write(body, patch, writer, () => wire.json("POST", "/notes", RemoteNote, { body })) };
  }

  /** Plans afresh while others get in between. A plan that fails is the caller's to hear of. */
  async function carryOut(plan: () => Promise<Plan>): Promise<Note> {
    for (let round = 1; ; round++) {
      const { write } = await plan();
      try {
        return await write();
      } catch (error) {
        if (round === MAX_ROUNDS || !hasCode(error, "conflict", "path_conflict", "not_found")) throw error;
      }
    }
  }

  async function erase({ id }: Note, writer: Writer): Promise<void> {
    await ifThere(wire.json("DELETE", notePath(id), z.unknown(), { mayBeMissing: true }));
    await cache.removed(id, writer);
  }

  return {
    get,
    create: (draft, writer) => carryOut(() => planDraft(parse(noteDraft, draft, "The note"), writer)),

    // A vault's own batch stops half way at a bad note.
    async createMany(input, writer) {
      const drafts = parseBatch(input);
      const plans = await eachDraft(drafts, (draft) => planDraft(draft, writer));
      const created: Note[] = [];
      try {
        return await eachDraft(plans, async ({ existing, write }) => {
          const note = await write();
          if (!existing) created.push(note);
          return note;
        });
      } catch (error) {
        if (isRefusal(error)) for (const note of created) await erase(note, writer);
        throw error;
      }
    },

    update: (ref, input, writer) =>
      carryOut(async () => {
        const patch = parse(notePatch, input, "The update");
        const existing = await get(ref);
        if (!existing && !patch.if_missing) throw noSuchNote(ref);
        if (!existing) return planDraft(parse(noteDraft, patchAsDraft(ref, patch), "The note"), writer);
        requirePrecondition(existing, patch);
        return planRevision(existing, patch, writer);
      }),

    async remove(ref, { writer, if_updated_at } = {}) {
      const note = await get(ref);
      if (!note) return undefined;
      requireUnchanged(note, if_updated_at);
      await erase(note, writer ?? { kind: "other" });
      return note.id;
    },

    async annotate(id, remarks) {
      const patch = { metadata: parse(metadata, remarks, "The metadata") };
      await ifThere(
        carryOut(async () => {
          const before = await getById(wire, id);
          if (!before) throw noSuchNote(id);
          // Each write is a change to the vault, which would be remarked on in turn.
          if (isDeepStrictEqual(applyPatch(before, patch).metadata, before.metadata))
            return { write: async () => before };
          return { write: async () => cache.annotated(before, await send(before, patch)) };
        }),
      );
    },
  };
}
