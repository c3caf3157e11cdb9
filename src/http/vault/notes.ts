import { z } from "zod";
import type { Vault } from "../../core/ports/vault.ts";
import { createNotes, deleteNote, listNotes, showNote } from "../../vault/answers.ts";
import { MAX } from "../../vault/capacity.ts";
import { noteCreation, notePatch } from "../../vault/input.ts";
import { type Route, route } from "../route.ts";
import { vaultFor, writerOf } from "./caller.ts";
import { flag, listParameters, readNoteQuery } from "./note-query.ts";
import { note, noteList } from "./shapes.ts";

export function noteRoutes(vault: Vault): Route[] {
  return [
    route("GET /vault/:vault/api/notes", {
      summary: "List notes. Also takes meta[field]=value and meta[field][operator]=value",
      scope: `vault:${vault.name}:read`,
      query: listParameters,
      answer: noteList,
      handle: ({ query, principal, request }) =>
        listNotes(vaultFor(vault, principal), readNoteQuery(query, request.url), query.include_attachments),
    }),
    route("POST /vault/:vault/api/notes", {
      summary: "Create a note, or all of a batch",
      scope: `vault:${vault.name}:write`,
      body: noteCreation,
      maxBodyBytes: MAX.requestBytes,
      answer: z.union([note, z.array(note)]),
      status: 201,
      handle: ({ body, principal }) => createNotes(vaultFor(vault, principal), body, writerOf(principal)),
    }),
    route("GET /vault/:vault/api/notes/:ref", {
      summary: "Read a note by its id or path",
      scope: `vault:${vault.name}:read`,
      query: z.object({ include_attachments: flag }),
      answer: note,
      handle: ({ params, query, principal }) =>
        showNote(vaultFor(vault, principal), params.ref, query.include_attachments),
    }),
    route("PATCH /vault/:vault/api/notes/:ref", {
      summary: "Change a note",
      scope: `vault:${vault.name}:write`,
      body: notePatch,
      maxBodyBytes: MAX.requestBytes,
      answer: note,
      handle: ({ params, body, principal }) => vaultFor(vault, principal).update(params.ref, body, writerOf(principal)),
    }),
    route("DELETE /vault/:vault/api/notes/:ref", {
      summary: "Delete a note and its attachments",
      scope: `vault:${vault.name}:write`,
      answer: z.object({ deleted: z.literal(true), id: z.string() }),
      handle: ({ params, principal }) => deleteNote(vaultFor(vault, principal), params.ref, writerOf(principal)),
    }),
  ];
}
