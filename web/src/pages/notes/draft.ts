import type { Note } from "../../../../src/core/ports/vault.ts";
import { ApiError, api } from "../../api/client.ts";
import { usePrivateName } from "../../api/viewer.ts";
import { tagsIn } from "../../ui/form.tsx";
import { useStored } from "../../ui/stored.ts";
import { NOTE, NOTES, vault } from "./vault.ts";

/** A note as it is being written, and the version that the writing began from. */
export interface Draft {
  base?: Note;
  path: string;
  tags: string;
  content: string;
}

/** How saving ended. `theirs` is a version whose text someone else has changed meanwhile. */
export type Outcome = { saved: Note } | { theirs: Note } | { gone: true };

export const draftOf = (base?: Note): Draft => ({
  base,
  path: base?.path ?? "",
  tags: base?.tags.join(", ") ?? "",
  content: base?.content ?? "",
});

/** A draft that outlasts a reload, and a visit to another page. */
export function useDraft(id: string): [Draft | undefined, (draft?: Draft) => void] {
  const [json, store] = useStored(usePrivateName(`note-draft:${id}`));
  return [json ? JSON.parse(json) : undefined, (draft) => store(draft ? JSON.stringify(draft) : "")];
}

/** Sends what the draft has changed. What someone else has changed in other parts of the note stays. */
export async function saveDraft(draft: Draft): Promise<Outcome> {
  const { base, content } = draft;
  const path = draft.path.trim();
  // A tag that was made elsewhere may itself hold a comma.
  const tags = base && draft.tags === draftOf(base).tags ? base.tags : tagsIn(draft.tags);
  if (!base) {
    const saved = await api("POST", NOTES, { path: { vault }, body: { content, path: path || undefined, tags } });
    if (Array.isArray(saved)) throw new Error("The vault answered one note with a batch.");
    return { saved };
  }

  const changes = {
    ...(content !== base.content && { content }),
    ...(path !== (base.path ?? "") && { path }),
    tags: {
      add: tags.filter((tag) => !base.tags.includes(tag)),
      remove: base.tags.filter((tag) => !tags.includes(tag)),
    },
  };
  try {
    const theirs = await api("GET", NOTE, { path: { vault, ref: base.id } });
    if (changes.content !== undefined && ![base.content, content].includes(theirs.content)) return { theirs };
    return {
      saved: await api("PATCH", NOTE, {
        path: { vault, ref: base.id },
        body: { ...changes, if_updated_at: theirs.updatedAt },
      }),
    };
  } catch (error) {
    if (error instanceof ApiError && error.code === "not_found") return { gone: true };
    if (error instanceof ApiError && error.code === "conflict")
      throw new Error("The note changed at that very moment. Save again.");
    throw error;
  }
}
