import { randomUUID } from "node:crypto";
import { extname } from "node:path";

const MEDIA = {
  wav: "audio/wav",
  mp3: "audio/mpeg",
  m4a: "audio/mp4",
  ogg: "audio/ogg",
  webm: "audio/webm",
  png: "image/png",
  jpg: "image/jpeg",
  jpeg: "image/jpeg",
  gif: "image/gif",
  webp: "image/webp",
  pdf: "application/pdf",
  mp4: "video/mp4",
};

/** An answer other than success. */
export class Refusal extends Error {
  constructor(status, body) {
    super(body.error);
    Object.assign(this, { status, body });
  }
}

const words = (text) =>
  ` ${text
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim()} `;
const tidyPath = (path) =>
  path
    ?.trim()
    .replaceAll("\\", "/")
    .replace(/\.md$/i, "")
    .replace(/\/+/g, "/")
    .replace(/^\/|\/$/g, "") || undefined;

/** The notes, tags and files of a Parachute vault, with the habits of its version. It shares no code with Tandem. */
export function createStore({ isNew, now, onWrite }) {
  const notes = new Map();
  const tags = new Map();
  const files = new Map();
  const attachments = [];
  let serial = 0;
  let lastWriteMs = 0;

  const spell = (tag) => (isNew ? tag.replace(/^#/, "") : tag);
  const find = (ref) => notes.get(ref) ?? notes.values().find((note) => note.path === ref);
  const newId = () =>
    `${now()
      .slice(0, 23)
      .replace(/[T:.]/g, "-")
      .replace(/-(\d{3})$/, "$1")
      .replace(/(\d{3})$/, "-$1")}${String(serial++ % 1000).padStart(3, "0")}`;
  const family = (tag) => [
    tag,
    ...tags
      .values()
      .filter((one) => one.parent_names?.includes(tag))
      .map(({ name }) => name),
  ];

  function need(ref, error = "Not found") {
    const note = find(ref);
    if (!note) throw new Refusal(404, { error });
    return note;
  }

  function claim(path, id) {
    if (!path || !notes.values().some((note) => note.path === path && note.id !== id)) return;
    const message = `path_conflict: another note already uses path "${path}"`;
    throw new Refusal(409, { error_type: "path_conflict", error: "path_conflict", path, message });
  }

  /** A note gets an empty value for each field that its new tags declare. */
  function retag(note, { add = [], remove = [] }) {
    for (const name of add.map(spell)) {
      if (!tags.has(name)) tags.set(name, { name });
      for (const field of Object.keys(tags.get(name).fields ?? {}))
        if (!(field in note.metadata)) note.metadata[field] = "";
    }
    note.tags = [...new Set([...note.tags, ...add.map(spell)])]
      .filter((tag) => !remove.map(spell).includes(tag))
      .sort();
  }

  /** No two writes share a time. Over loopback two can come in one millisecond, and their order would be lost. */
  function writeTime() {
    lastWriteMs = Math.max(Date.parse(now()), lastWriteMs + 1);
    return new Date(lastWriteMs).toISOString();
  }

  function create({ id = newId(), content = "", metadata = {}, created_at = writeTime(), ...draft }) {
    const path = tidyPath(draft.path);
    if (!content.trim() && !path) {
      const message = "empty_note: a note must have either content or a path (item index 0)";
      throw new Refusal(400, { error_type: "empty_note", error: "EmptyNoteError", message, item_index: 0 });
    }
    claim(path);
    if (notes.has(id)) throw new Error("UNIQUE constraint failed");
    const note = {
      id,
      content,
      path,
      metadata: { ...metadata },
      createdAt: created_at,
      updatedAt: created_at,
      tags: [],
    };
    retag(note, { add: draft.tags });
    notes.set(id, note);
    onWrite("created", note);
    return note;
  }

  function update(ref, { content, path, metadata, if_updated_at, force, if_missing, ...patch }) {
    if (isNew && if_missing === "create" && !find(ref))
      return create({ content, metadata, path: path ?? ref, tags: patch.tags });
    const note = need(ref, `Note not found: "${ref}"`);
    const about = { note_id: note.id, path: note.path };
    if (if_updated_at === undefined && !force) {
      const message = "update requires `if_updated_at` (the note's last-seen updated_at) or `force: true`.";
      throw new Refusal(428, {
        error_type: "precondition_required",
        error: "precondition_required",
        message,
        ...about,
      });
    }
    if (if_updated_at !== undefined && if_updated_at !== note.updatedAt) {
      const times = {
        current_updated_at: note.updatedAt,
        your_updated_at: if_updated_at,
        expected_updated_at: if_updated_at,
      };
      throw new Refusal(409, {
        error_type: "conflict",
        error: "conflict",
        message: "conflict: the note has been modified",
        ...times,
        ...about,
      });
    }
    claim(tidyPath(path), note.id);
    const merged = Object.entries({ ...note.metadata, ...metadata }).filter(([, value]) => !isNew || value !== null);
    Object.assign(note, {
      content: content ?? note.content,
      path: tidyPath(path ?? note.path),
      metadata: Object.fromEntries(merged),
    });
    // A change of tags alone leaves the time as it is.
    if ((content ?? path ?? metadata ?? if_updated_at) !== undefined) {
      note.updatedAt = new Date(Math.max(Date.parse(writeTime()), Date.parse(note.updatedAt) + 1)).toISOString();
    }
    retag(note, patch.tags ?? {});
    onWrite("updated", note);
    return note;
  }

  function list(query) {
    const wanted = query.tag
      ?.split(",")
      .map(spell)
      .flatMap((tag) => (isNew ? family(tag) : [tag]));
    let found = [...notes.values()].filter((note) => !wanted || note.tags.some((tag) => wanted.includes(tag)));
    if (query.search) {
      // Words outside quotes are search syntax, and bad syntax finds nothing. Hits come by rank, and all at once.
      const phrases = /^("[^"]*" ?)+$/.test(query.search) ? query.search.match(/"[^"]*"/g) : undefined;
      found = found.filter((note) => phrases?.every((phrase) => words(note.content).includes(words(phrase)))).reverse();
    } else {
      const since = isNew && query["meta[updated_at][gte]"];
      found = found
        .filter(({ path = "" }) => !query.path || path.toLowerCase() === query.path.toLowerCase())
        .filter(({ path = "" }) => path.toLowerCase().startsWith(query.path_prefix?.toLowerCase() ?? ""))
        .filter((note) => !since || note.updatedAt >= since)
        .sort((one, other) => one.createdAt.localeCompare(other.createdAt));
      found = (query.sort === "desc" ? found.reverse() : found).slice(Number(query.offset ?? 0));
    }
    return found.slice(0, Number(query.limit ?? 50)).map(({ content, ...note }) => ({
      ...note,
      ...(query.include_content === "true"
        ? { content }
        : {
            byteSize: Buffer.byteLength(content),
            preview: content.slice(0, 1000).replace(/\s+/g, " ").trim().slice(0, 120),
          }),
      ...(query.include_attachments === "true" && { attachments: attachmentsOf(note.id) }),
    }));
  }

  const attachmentsOf = (ref) => attachments.filter(({ noteId }) => noteId === need(ref).id);

  return {
    ...{ notes, tags, files, find, need, create, update, list, attachmentsOf },

    remove(ref) {
      const { id } = need(ref);
      notes.delete(id);
      return { deleted: true, id };
    },

    attach(ref, { path, mimeType }) {
      attachments.push({ id: newId(), noteId: need(ref).id, path, mimeType });
      return attachments.at(-1);
    },

    detach(ref, id) {
      const attached = attachmentsOf(ref).find((one) => one.id === id);
      if (!attached) throw new Refusal(404, { error: "Not found" });
      attachments.splice(attachments.indexOf(attached), 1);
    },

    upload(name, bytes) {
      const mimeType = MEDIA[extname(name).slice(1).toLowerCase()];
      if (!mimeType) throw new Refusal(400, { error: `File type ${extname(name)} not allowed` });
      const path = `${now().slice(0, 10)}/${Date.now()}-${randomUUID()}${extname(name)}`;
      files.set(path, { bytes, mimeType });
      return { path, size: bytes.length, mimeType };
    },

    listTags: () =>
      [...tags.values()].map(({ name, description = null, fields = null, parent_names = null }) => ({
        ...{ name, description, fields, ...(isNew && { parent_names }) },
        count: [...notes.values()].filter((note) => note.tags.includes(name)).length,
      })),

    declareTag(tag, change) {
      const { name = spell(tag), ...old } = tags.get(spell(tag)) ?? {};
      const declared = {
        description: change.description ?? old.description,
        fields: (old.fields ?? change.fields) && { ...old.fields, ...change.fields },
        parent_names: isNew ? (change.parent_names ?? old.parent_names) : undefined,
      };
      tags.set(name, { name, ...declared });
      return { tag: name, ...declared };
    },

    deleteTag(tag) {
      for (const note of notes.values()) retag(note, { remove: [tag] });
      return { deleted: tags.delete(spell(tag)) };
    },
  };
}
