import { z } from "zod";
import { createNotes, deleteNote, listNotes, showNote } from "../../vault/answers.ts";
import { writerOf } from "../../vault/callers.ts";
import { MAX } from "../../vault/capacity.ts";
import { noteCreation, notePatch } from "../../vault/input.ts";
import { type Route, route } from "../route.ts";
import { flag, listParameters, readNoteQuery } from "./note-query.ts";
import type { VaultFor } from "./shapes.ts";
import { note, noteList } from "./shapes.ts";

export function noteRoutes(vaultFor: VaultFor): Route[] {
  return [
    route("GET /vault/:vault/api/notes", {
      summary: "List notes. Also takes meta[field]=value and meta[field][operator]=value",
      scope: "vault:default:read",
      query: listParameters,
      answer: noteList,
      handle: async ({ params, query, principal, request }) =>
        listNotes(await vaultFor(params, principal), readNoteQuery(query, request.url), query.include_attachments),
    }),
    route("POST /vault/:vault/api/notes", {
      summary: "Create a note, or all of a batch",
      scope: "vault:default:write",
      body: noteCreation,
      maxBodyBytes: MAX.requestBytes,
      answer: z.union([note, z.array(note)]),
      status: 201,
      handle: async ({ params, body, principal }) =>
        createNotes(await vaultFor(params, principal), body, writerOf(principal)),
    }),
    route("GET /vault/:vault/api/notes/:ref", {
      summary: "Read a note by its id or path",
      scope: "vault:default:read",
      query: z.object({ include_attachments: flag }),
      answer: note,
      handle: async ({ params, query, principal }) =>
        showNote(await vaultFor(params, principal), params.ref, query.include_attachments),
    }),
    route("PATCH /vault/:vault/api/notes/:ref", {
      summary: "Change a note",
      scope: "vault:default:write",
      body: notePatch,
      maxBodyBytes: MAX.requestBytes,
      answer: note,
      handle: async ({ params, body, principal }) =>
        (await vaultFor(params, principal)).update(params.ref, body, writerOf(principal)),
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
