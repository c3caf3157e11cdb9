import { isDeepStrictEqual } from "node:util";
import { hasCode, TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import {
  type Note,
  type NoteDraft,
  type NoteHead,
  type Vault,
  type VaultLimits,
  type VaultView,
  type Writer,
  writingFor,
} from "../core/ports/vault.ts";
import { eachDraft, noteDraft, notePatch, parseBatch } from "./input.ts";
import { audienceOf, canRead, requireWritable, sharedTagsOf } from "./limits-rules.ts";
import { noSuchNote } from "./missing.ts";
import {
  applyPatch,
  draftAsPatch,
  type NoteBody,
  patchAsDraft,
  refsOfDraft,
  requirePrecondition,
  requireUnchanged,
} from "./patch.ts";

const MAX_ROUNDS = 100;

type NoteMethods = Pick<Vault, "get" | "create" | "createMany" | "update" | "remove"> & {
  /** The id of a note that the caller may add files to or, with `asOwn`, take them from. */
  writableId(ref: string, options?: { asOwn: boolean }): Promise<string>;
};

/**
 * Reads and writes of single notes within a view. A write is checked against the note as it was read, and then made
 * on condition that the note is still that one, so a note that leaves the view meanwhile is never touched or shown.
 */
export function limitNotes(vault: Vault, limits: VaultLimits, currentView: () => Promise<VaultView>): NoteMethods {
  const signed = (writer: Writer) => writingFor(audienceOf(limits), writer);

  const requireChangeable = (view: VaultView, before: Note, after?: NoteBody) =>
    requireChangeableBy(vault, limits, view, before, after);

  async function find(view: VaultView, ref: string): Promise<Note | undefined> {
    const note = await vault.get(ref, view);
    return note && canRead(view, note) ? note : undefined;
  }

  async function checkDraft(view: VaultView, draft: NoteDraft): Promise<NoteDraft> {
    for (const ref of refsOfDraft(draft)) {
      const existing = await find(view, ref);
      if (existing) {
        requireUnchanged(existing, draft.if_updated_at);
        await requireChangeable(view, existing, applyPatch(existing, draftAsPatch(draft, existing)));
        return { ...draft, id: existing.id, if_updated_at: existing.updatedAt };
      }
      if (draft.if_updated_at !== undefined) throw noSuchNote(ref);
    }
    requireWritable(view, undefined, draft);
    // Without `if_exists`, a hidden note in the draft's place is a conflict instead of a target.
    return { ...draft, if_exists: undefined };
  }

  /** Checks afresh for as long as a refused write finds that things have moved on. */
  async function checkThenRun<Plan, Result>(
    check: (view: VaultView) => Promise<Plan>,
    write: (plan: Plan) => Promise<Result>,
  ) {
    let plan = await check(await currentView());
    for (let round = 0; round < MAX_ROUNDS; round++) {
      try {
        return await write(plan);
      } catch (error) {
        if (!hasCode(error, "conflict", "path_conflict", "not_found")) throw error;
        const next = await check(await currentView());
        if (isDeepStrictEqual(next, plan)) throw error;
        plan = next;
      }
    }
    throw new TandemError("conflict", "Others keep changing this note. Try again.", { error_type: "conflict" });
  }

  return {
    get: async (ref) => find(await currentView(), ref),

    async writableId(ref, options) {
      const view = await currentView();
      const note = await find(view, ref);
      if (!note) throw noSuchNote(ref);
      await requireChangeable(view, note, options?.asOwn ? undefined : note);
      return note.id;
    },

    create: (draft, writer) =>
      checkThenRun(
        (view) => checkDraft(view, parse(noteDraft, draft, "The note")),
        (checked) => vault.create(checked, signed(writer)),
      ),

    createMany: (drafts, writer) =>
      checkThenRun(
        (view) => eachDraft(parseBatch(drafts), (draft) => checkDraft(view, draft)),
        (checked) => vault.createMany(checked, signed(writer)),
      ),

    async update(ref, input, writer) {
      const patch = parse(notePatch, input, "The update");
      return checkThenRun(
        async (view): Promise<{ draft: NoteDraft } | Pick<Note, "id" | "updatedAt">> => {
          const note = await find(view, ref);
          if (!note && !patch.if_missing) throw noSuchNote(ref);
          if (!note) return { draft: await checkDraft(view, parse(noteDraft, patchAsDraft(ref, patch), "The note")) };
          await requireChangeable(view, note, applyPatch(note, patch));
          requirePrecondition(note, patch);
          return { id: note.id, updatedAt: note.updatedAt };
        },
        (plan) =>
          "draft" in plan
            ? vault.create(plan.draft, signed(writer))
            : vault.update(plan.id, { ...patch, if_missing: undefined, if_updated_at: plan.updatedAt }, writer),
      );
    },

    remove: (ref, options) =>
      checkThenRun(
        async (view) => {
          const note = await find(view, ref);
          if (!note) return undefined;
          await requireChangeable(view, note);
          requireUnchanged(note, options?.if_updated_at);
          return { id: note.id, updatedAt: note.updatedAt };
        },
        async (plan) => plan && vault.remove(plan.id, { ...options, if_updated_at: plan.updatedAt }),
      ),
  };
}

/** Of a note that the owner shares, others may at most change the text and the metadata. Without `after`, it is to go. */
export async function requireChangeableBy(
  vault: Vault,
  limits: VaultLimits,
  view: VaultView,
  before: NoteHead,
  after?: Omit<NoteBody, "content">,
): Promise<void> {
  requireWritable(view, before, after ?? before);
  if (!(await isSharedWith(vault, view, before))) return;
  const writable = sharedTagsOf(limits, "write", await vault.declaredTags());
  if (!before.tags.some((tag) => writable.includes(tag)))
    throw new TandemError("forbidden", "This note is the owner's, and is shared for reading only.");
  if (!after || !isDeepStrictEqual([before.path, before.tags], [after.path, after.tags]))
    throw new TandemError(
      "forbidden",
      "This note is the owner's. You can change its text, but not move, tag or delete it.",
    );
}

/** Whether a note in the view is there only because the owner shares it. */
export async function isSharedWith(vault: Vault, view: VaultView, { id }: NoteHead): Promise<boolean> {
  return Boolean(view.sharedTags?.length) && !(await vault.get(id, { audiences: view.audiences }));
}
