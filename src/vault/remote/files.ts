import { posix } from "node:path";
import { z } from "zod";
import type { Attachment, NewFile, Vault } from "../../core/ports/vault.ts";
import { requireFileFits } from "../capacity.ts";
import { noSuchFile, noSuchNote } from "../missing.ts";
import { getNote, isAddressable, listAll, notePath, RemoteAttachment } from "./listing.ts";
import { ifThere, type Wire } from "./wire.ts";

const Stored = z.object({ path: z.string(), size: z.number(), mimeType: z.string() });

type FileMethods = Pick<
  Vault,
  "storeFile" | "storedFile" | "attach" | "detach" | "attachFile" | "attachments" | "files"
>;

/** A vault keeps a file under a name of its own making, with the same extension. */
export function remoteFiles(wire: Wire): FileMethods {
  /** Anyone who writes a note chooses its attachments' paths, which must lead to a file and to no other route. */
  async function download(path: string) {
    const segments = path.split("/");
    if (segments.length < 2 || !segments.every(isAddressable)) return undefined;
    // An old vault wants plain slashes.
    return ifThere(wire.download(`/storage/${segments.map(encodeURIComponent).join("/")}`));
  }

  async function read(path: string): Promise<Uint8Array> {
    const file = await download(path);
    if (!file) throw noSuchFile(path);
    return file.read();
  }

  /** A vault has no HEAD, and tells a file's size only as it begins to send it. */
  async function describe(path: string) {
    const file = await download(path);
    if (!file) return undefined;
    const length = file.headers.has("content-encoding") ? null : file.headers.get("content-length");
    const size = length === null ? (await file.read()).length : Number(length);
    if (length !== null) await file.cancel();
    return {
      name: posix.basename(path),
      size,
      mimeType: file.headers.get("content-type") ?? "application/octet-stream",
    };
  }

  async function routeOf(ref: string): Promise<string> {
    const note = await getNote(wire, ref);
    if (!note) throw noSuchNote(ref);
    return `${notePath(note.id)}/attachments`;
  }

  const listAt = (route: string) => wire.json("GET", route, z.array(RemoteAttachment), { mayBeMissing: true });
  const addAt = (route: string, body: Omit<Attachment, "id">) =>
    wire.json("POST", route, RemoteAttachment, { body, mayBeMissing: true });

  async function storeFile({ name, mimeType, bytes }: NewFile) {
    requireFileFits(bytes.length);
    const body = new FormData();
    body.set("file", new File([bytes as Uint8Array<ArrayBuffer>], name, { type: mimeType }));
    return wire.json("POST", "/storage/upload", Stored, { body });
  }

  return {
    storeFile,
    attachments: async (ref) => listAt(await routeOf(ref)),

    async attachFile(ref, file) {
      const route = await routeOf(ref);
      await addAt(route, { path: (await storeFile(file)).path, mimeType: file.mimeType });
    },

    async attach(ref, { path, mimeType }) {
      const route = await routeOf(ref);
      const file = await describe(path);
      if (!file) throw noSuchFile(path);
      const attached = (await listAt(route)).find((one) => one.path === path);
      return attached ?? addAt(route, { path, mimeType: mimeType ?? file.mimeType });
    },

    async detach(ref, path) {
      const route = await routeOf(ref);
      const attached = (await listAt(route)).find((one) => one.path === path);
      if (!attached || !isAddressable(attached.id)) throw noSuchFile(path);
      await wire.json("DELETE", `${route}/${encodeURIComponent(attached.id)}`, z.unknown(), { mayBeMissing: true });
    },

    async storedFile(path) {
      const file = await describe(path);
      if (!file) return undefined;
      const notes = await listAll(wire, undefined, { include_attachments: true });
      const noteIds = notes.filter((note) => note.attachments?.some((one) => one.path === path)).map(({ id }) => id);
      return {
        ...file,
        path,
        noteIds,
        async *chunks() {
          yield await read(path);
        },
      };
    },

    async files(ref) {
      const files = [];
      for (const { path, mimeType } of await listAt(await routeOf(ref))) {
        // A vault may delete a recording once it has transcribed it, and keep the attachment.
        const file = await describe(path);
        if (file) files.push({ ...file, mimeType, read: () => read(path) });
      }
      return files;
    },
  };
}
