import { EVERYONE, FIRST_OWNER, includes } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import type { Note, StoredFile, TagDeclaration, Vault, VaultLimits, VaultView } from "../core/ports/vault.ts";
import { tagDeclaration, tagName } from "./input.ts";
import { limitNotes } from "./limits-notes.ts";
import { limitToOwn } from "./limits-own.ts";
import {
  audienceOf,
  canRead,
  confinedAgent,
  isInScope,
  requireDeclarable,
  requireOwnTag,
  requireRetirable,
  viewOf,
  writablePart,
} from "./limits-rules.ts";
import { noSuchFile, noSuchNote } from "./missing.ts";

/** `vault` as a caller with `limits` may use it. This is the one place that enforces them. */
export function limitVault(vault: Vault, limits: VaultLimits): Vault {
  const { tags, creator, audiences } = limits;
  const isPart = creator !== undefined || audiences !== EVERYONE;
  if (isPart && vault.isRemote) throw new Error(`The vault ${vault.name} does not know whose its notes are`);
  const narrowed = tags || isPart || limits.isConfined || confinedAgent(limits) ? narrow(vault, limits) : vault;
  const inView = { ...narrowed, changes: refuse, annotate: refuse, watch: tandemsOwn };
  const limited = creator || audienceOf(limits) !== FIRST_OWNER ? limitToOwn(inView, vault, limits) : inView;
  if (limits.access !== "read") return limited;
  return {
    ...limited,
    create: readOnly,
    createMany: readOnly,
    update: readOnly,
    remove: readOnly,
    declareTag: readOnly,
    removeTag: readOnly,
    renameTag: readOnly,
    storeFile: readOnly,
    attach: readOnly,
    attachFile: readOnly,
    detach: readOnly,
  };
}

/** Names each method, so that one added to the port cannot pass through unchecked. */
function narrow(vault: Vault, limits: VaultLimits): Omit<Vault, "changes" | "annotate" | "watch"> {
  const currentView = async () => viewOf(limits, await vault.declaredTags());
  const { writableId, ...notes } = limitNotes(vault, limits, currentView);

  async function readable(ref: string): Promise<Note> {
    const note = await notes.get(ref);
    if (!note) throw noSuchNote(ref);
    return note;
  }

  const isOwnUpload = (file?: StoredFile) =>
    file?.noteIds.length === 0 && includes(limits.audiences, file.audience ?? FIRST_OWNER);

  /** A file is as visible as the notes that it is attached to. */
  async function readableFile(file: StoredFile | undefined): Promise<StoredFile | undefined> {
    const noteIds: string[] = [];
    for (const id of file?.noteIds ?? []) if (await notes.get(id)) noteIds.push(id);
    return file && noteIds.length > 0 ? { ...file, noteIds } : undefined;
  }

  async function storedFile(path: string): Promise<StoredFile | undefined> {
    const file = await vault.storedFile(path);
    return isOwnUpload(file) && !limits.tags && !limits.agent ? file : readableFile(file);
  }

  const readableBy = (method: "notesNamed" | "notesLinkingTo") => async (names: string[]) => {
    const view = await currentView();
    return (await vault[method](names, view)).filter((note) => canRead(view, note));
  };

  async function viewForRetiring(tag: string): Promise<VaultView> {
    const declared = await vault.declaredTags();
    const view = viewOf(limits, declared);
    requireRetirable(view, parse(tagName, tag, "The tag"), declared);
    return writablePart(view);
  }

  return {
    name: vault.name,
    isRemote: vault.isRemote,
    ...notes,

    async query(query) {
      const view = await currentView();
      const page = await vault.query(query, view);
      // A remote vault may pass over the view's tags.
      return { ...page, notes: page.notes.filter((note) => canRead(view, note)) };
    },
    count: async () => vault.count(await currentView()),

    async declaredTags() {
      const declared = await vault.declaredTags();
      const view = viewOf(limits, declared);
      return declared.filter(({ tag }) => isInScope(view, tag)).map((declaration) => within(view, declaration));
    },
    async declareTag(input) {
      const declaration = parse(tagDeclaration, input, "The tag");
      const view = await currentView();
      requireDeclarable(view, declaration);
      return within(view, await vault.declareTag(declaration));
    },
    removeTag: async (tag, writer) => vault.removeTag(tag, writer, await viewForRetiring(tag)),
    async renameTag(tag, newName, writer) {
      const view = await viewForRetiring(tag);
      requireOwnTag(view, parse(tagName, newName, "The new name"));
      return vault.renameTag(tag, newName, writer, view);
    },

    storeFile: (file) => vault.storeFile({ ...file, audience: audienceOf(limits) }),
    storedFile,
    async attach(ref, attachment) {
      const id = await writableId(ref);
      const file = await vault.storedFile(attachment.path);
      // Only its uploader knows the path of a file that no note has yet.
      if (!isOwnUpload(file) && !(await readableFile(file))) throw noSuchFile(attachment.path);
      return vault.attach(id, attachment);
    },
    attachFile: async (ref, file) => vault.attachFile(await writableId(ref), file),
    attachments: async (ref) => vault.attachments((await readable(ref)).id),
    files: async (ref) => vault.files((await readable(ref)).id),
    detach: async (ref, path, writer) => vault.detach(await writableId(ref, { asOwn: true }), path, writer),

    notesNamed: readableBy("notesNamed"),
    notesLinkingTo: readableBy("notesLinkingTo"),
    async linkedFile(link, from) {
      const file = await vault.linkedFile(link, from);
      return file && storedFile(file.path);
    },
  };
}

function within(view: VaultView, declaration: TagDeclaration): TagDeclaration {
  return { ...declaration, parent_names: declaration.parent_names?.filter((tag) => isInScope(view, tag)) };
}

export async function readOnly(): Promise<never> {
  throw new TandemError("insufficient_scope", "This access to the vault is read-only. Ask the owner for write.", {
    error_type: "insufficient_scope",
  });
}

function tandemsOwn(): never {
  throw new TandemError("forbidden", "The change feed and annotations are Tandem's own. Query with a cursor instead.");
}

async function refuse(): Promise<never> {
  tandemsOwn();
}
