import { z } from "zod";
import { accessWithin } from "../../vault/access.ts";
import { createNotes, deleteNote, listNotes, showNote, updateNote } from "../../vault/answers.ts";
import { type VaultCallers, writerOf } from "../../vault/callers.ts";
import { MAX } from "../../vault/capacity.ts";
import { noteCreation, notePatch } from "../../vault/input.ts";
import { type Route, route } from "../route.ts";
import { flag, listParameters, readNoteQuery } from "./note-query.ts";
import { note, noteList, type VaultFor, writtenNote } from "./shapes.ts";

const include_access = flag.describe("Say what the caller may do with each note.");

export function noteRoutes(vaultFor: VaultFor, callers: VaultCallers): Route[] {
  return [
    route("GET /vault/:vault/api/notes", {
      summary: "List notes. Also takes meta[field]=value and meta[field][operator]=value",
      scope: "vault:default:read",
      query: listParameters.extend({ include_access }),
      answer: noteList,
      async handle({ params, query, principal, request }) {
        const { vault, limits, limited } = await callers.open(params.vault, principal);
        const listed = await listNotes(limited, readNoteQuery(query, request.url), query.include_attachments);
        if (!query.include_access) return listed;
        const accessTo = await accessWithin(vault, limits);
        const plain = Array.isArray(listed) ? listed : listed.notes;
        const notes = await Array.fromAsync(plain, async (one) => ({ ...one, access: await accessTo(one) }));
        return Array.isArray(listed) ? notes : { ...listed, notes };
      },
    }),
    route("POST /vault/:vault/api/notes", {
      summary: "Create a note, or all of a batch",
      scope: "vault:default:write",
      body: noteCreation,
      maxBodyBytes: MAX.requestBytes,
      answer: z.union([writtenNote, z.array(note)]),
      status: 201,
      handle: async ({ params, body, principal }) =>
        createNotes(await vaultFor(params, principal), body, writerOf(principal)),
    }),
    route("GET /vault/:vault/api/notes/:ref", {
      summary: "Read a note by its id or path",
      scope: "vault:default:read",
      query: z.object({ include_attachments: flag, include_access }),
      answer: note,
      async handle({ params, query, principal }) {
        const { vault, limits, limited } = await callers.open(params.vault, principal);
        const shown = await showNote(limited, params.ref, query.include_attachments);
        return query.include_access ? { ...shown, access: await (await accessWithin(vault, limits))(shown) } : shown;
      },
    }),
    route("PATCH /vault/:vault/api/notes/:ref", {
      summary: "Change a note",
      scope: "vault:default:write",
      body: notePatch,
      maxBodyBytes: MAX.requestBytes,
      answer: writtenNote,
      handle: async ({ params, body, principal }) =>
        updateNote(await vaultFor(params, principal), params.ref, body, writerOf(principal)),
    }),
    route("DELETE /vault/:vault/api/notes/:ref", {
      summary: "Move a note and its attachments to the trash",
      scope: "vault:default:write",
      answer: z.object({ deleted: z.literal(true), id: z.string() }),
      handle: async ({ params, principal }) =>
        deleteNote(await vaultFor(params, principal), params.ref, writerOf(principal)),
    }),
  ];
}
