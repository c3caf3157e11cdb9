import { ApiError, api } from "../../api/client.ts";
import { tagsIn } from "../../ui/form.tsx";
import { attach } from "./files.tsx";
import { withLineEndsOf } from "./line-ends.ts";
import { changedProperties, type PropertyRow, rowsOf } from "./properties.ts";
import { NOTE, NOTES, type ShownNote, type WrittenNote } from "./vault.ts";

/** A note as it is being written, and the version that the writing began from. */
export interface Draft {
  base?: ShownNote;
  path: string;
  tags: string;
  content: string;
  properties: PropertyRow[];
  /** Uploaded, and attached once the note is saved. */
  uploads: { path: string; name: string }[];
}

/** How saving ended. `theirs` is a version whose text someone else has changed meanwhile. */
type Outcome = { saved: WrittenNote } | { theirs: ShownNote } | { gone: true };

export const draftOf = (base?: ShownNote): Draft => ({
  base,
  path: base?.path ?? "",
  tags: base?.tags.join(", ") ?? "",
  content: base?.content ?? "",
  properties: rowsOf(base?.metadata ?? {}),
  uploads: [],
});

export const isUntouched = (draft: Draft) => JSON.stringify(draft) === JSON.stringify(draftOf(draft.base));

/** Sends what the draft has changed. What someone else has changed in other parts of the note stays. */
export async function saveDraft(vault: string, draft: Draft, { asNew = false } = {}): Promise<Outcome> {
  const { base } = draft;
  const content = withLineEndsOf(base?.content ?? "", draft.content);
  const path = draft.path.trim();
  // A tag that was made elsewhere may itself hold a comma.
  const tags = base && draft.tags === draftOf(base).tags ? base.tags : tagsIn(draft.tags);
  const metadata = changedProperties(base?.metadata ?? {}, draft.properties);
  async function attachUploads(ref: string) {
    for (const upload of draft.uploads) await attach(vault, ref, upload.path);
  }

  if (!base || asNew) {
    const body = { content, path: path || undefined, tags, metadata: { ...base?.metadata, ...metadata } };
    const saved = await api("POST", NOTES, { path: { vault }, body });
    if (Array.isArray(saved)) throw new Error("The vault answered one note with a batch.");
    await attachUploads(saved.id);
    return { saved };
  }

  const add = tags.filter((tag) => !base.tags.includes(tag));
  const remove = base.tags.filter((tag) => !tags.includes(tag));
  const changes = {
    ...(content !== base.content && { content }),
    ...(path !== (base.path ?? "") && { path }),
    ...(add.length + remove.length > 0 && { tags: { add, remove } }),
    ...(Object.keys(metadata).length > 0 && { metadata }),
  };
  const where = { path: { vault, ref: base.id } };
  const theirs = await api("GET", NOTE, where).catch((error) => {
    if (!(error instanceof ApiError && error.code === "not_found")) throw error;
  });
  if (!theirs) return { gone: true };
  if (changes.content !== undefined && ![base.content, content].includes(theirs.content)) return { theirs };
  await attachUploads(base.id);
  if (Object.keys(changes).length === 0) return { saved: theirs };
  try {
    return { saved: await api("PATCH", NOTE, { ...where, body: { ...changes, if_updated_at: theirs.updatedAt } }) };
  } catch (error) {
    // A folder also answers so for a file that it cannot read, and saving again would not help.
    const isConflict = error instanceof ApiError && error.code === "conflict";
    if (isConflict && (await api("GET", NOTE, where)).updatedAt !== theirs.updatedAt)
      throw new Error("The note changed at that very moment. Save again.");
    throw error;
  }
}
