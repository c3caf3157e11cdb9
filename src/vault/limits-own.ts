import { notesFolderOf } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import type { NoteDraft, Vault, VaultLimits } from "../core/ports/vault.ts";
import { cleanPath, eachDraft, noteDraft, notePatch, parseBatch } from "./input.ts";
import { audienceOf } from "./limits-rules.ts";

/** Holds a folder for each agent that has only its own notes. */
const ROOT = "Agent notes";

/**
 * Completes the limits of an agent or a member that sees only its own notes, which are all that `own` shows of `whole`.
 *
 * Paths and ids are unique in the whole vault. Whoever chose them freely could tell from a conflict which notes
 * exist, or take the path that the owner's tools write next. So its paths lie in a folder of its own, and its ids are
 * made up.
 */
export function limitToOwn(own: Vault, whole: Vault, limits: VaultLimits): Vault {
  const audiencesFolder = notesFolderOf(audienceOf(limits));
  const firstIn = async (vault: Vault, folder: string) =>
    (await vault.query({ path_prefix: `${folder}/`, limit: 1 })).notes[0]?.path;

  /** An agent's folder keeps its name when the agent is renamed, and the next agent of that name gets another. */
  async function ownFolder(): Promise<string> {
    if (limits.creator === undefined) return audiencesFolder.slice(0, -1);
    const root = audiencesFolder + ROOT;
    const [, used, beneath] = (await firstIn(own, root))?.slice(root.length).split("/") ?? [];
    if (beneath !== undefined) return `${root}/${used}`;
    for (let count = 1; ; count++) {
      const folder = `${root}/${limits.agent?.name ?? limits.creator}${count > 1 ? ` ${count}` : ""}`;
      if (!(await firstIn(whole, folder))) return folder;
    }
  }

  /** A ref to one of its notes stays as it is, wherever the owner has moved that note. */
  async function place(ref: string): Promise<string> {
    if (await own.get(ref)) return ref;
    const [folder, path] = [await ownFolder(), cleanPath(ref)];
    return path.startsWith(`${folder}/`) ? path : `${folder}/${path}`;
  }

  async function placeDraft(draft: NoteDraft): Promise<NoteDraft> {
    if (draft.id !== undefined && !(await own.get(draft.id)))
      throw new TandemError("forbidden", 'The id of a new note is made up. Leave out "id", and name it by "path".');
    return { ...draft, path: draft.path && (await place(draft.path)) };
  }

  return {
    ...own,
    get: async (ref) => own.get(await place(ref)),
    remove: async (ref, options) => own.remove(await place(ref), options),
    attach: async (ref, file) => own.attach(await place(ref), file),
    detach: async (ref, path, writer) => own.detach(await place(ref), path, writer),
    attachments: async (ref) => own.attachments(await place(ref)),
    create: async (draft, writer) => own.create(await placeDraft(parse(noteDraft, draft, "The note")), writer),
    createMany: async (drafts, writer) => own.createMany(await eachDraft(parseBatch(drafts), placeDraft), writer),
    async update(ref, input, writer) {
      const patch = parse(notePatch, input, "The update");
      return own.update(await place(ref), { ...patch, path: patch.path && (await place(patch.path)) }, writer);
    },
    async query({ path, path_prefix, ...query }) {
      const isAsGiven = !path_prefix || (await own.query({ path_prefix, limit: 1 })).notes.length > 0;
      const prefix = isAsGiven ? path_prefix : `${await ownFolder()}/${path_prefix}`;
      return own.query({ ...query, path: path && (await place(path)), path_prefix: prefix });
    },

    // A tag's declaration is about everyone's notes.
    declaredTags: async () => [],
    declareTag: refuseTags,
    removeTag: refuseTags,
    renameTag: refuseTags,
  };
}

async function refuseTags(): Promise<never> {
  throw new TandemError("forbidden", "Tags belong to the whole vault. Tag or untag your own notes one by one.");
}
