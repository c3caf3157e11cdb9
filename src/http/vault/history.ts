import { z } from "zod";
import { noSuchMessage } from "../../conversations/rows.ts";
import { NoteVersion, Trash, TurnChange } from "../../core/ports/note-history.ts";
import type { Principal } from "../../core/principal.ts";
import { type VaultCallers, writerOf } from "../../vault/callers.ts";
import { keepingLinks } from "../../vault/links/rename.ts";
import { count, ok, type Route, route } from "../route.ts";
import { checkVisible } from "../router.ts";
import type { Uses } from "../services.ts";
import { flag } from "./note-query.ts";
import { writtenNote } from "./shapes.ts";

/** A note's earlier versions, and the trash. A `:ref` here can also be that of a deleted note. */
export function historyRoutes(callers: VaultCallers): Route[] {
  const historyFor = async ({ vault }: { vault: string }, principal: Principal) =>
    (await callers.open(vault, principal)).history;
  return [
    route("GET /vault/:vault/api/notes/:ref/versions", {
      summary: "List a note's earlier versions, the latest first, with who made and who replaced each",
      scope: "vault:default:read",
      query: z.object({
        limit: count(20, 200),
        before: z.coerce.number().int().optional().describe("Only versions below this one."),
        diff: flag,
      }),
      answer: z.array(NoteVersion),
      handle: async ({ params, query, principal }) => (await historyFor(params, principal)).versions(params.ref, query),
    }),

    route("POST /vault/:vault/api/notes/:ref/restore", {
      summary: "Bring back an earlier version of a note, by default the latest, or a deleted note",
      scope: "vault:default:write",
      body: z.strictObject({ version: z.int().optional() }),
      answer: writtenNote,
      async handle({ params: { vault, ref }, body, principal }) {
        const [{ limited, history }, writer] = [await callers.open(vault, principal), writerOf(principal)];
        return keepingLinks(limited, ref, writer, () => history.restore(ref, body.version, writer));
      },
    }),

    route("DELETE /vault/:vault/api/notes/:ref/versions", {
      summary: "Purge a note's earlier versions for good. A deleted note is then gone",
      handle: async ({ params, principal }) => (await historyFor(params, principal)).purge(params.ref),
    }),

    route("GET /vault/:vault/api/trash", {
      summary: "List the deleted notes, tags and files, the latest first",
      scope: "vault:default:write",
      query: z.object({ limit: count(200, 10_000) }),
      answer: Trash,
      handle: async ({ params, query, principal }) => (await historyFor(params, principal)).trash(query),
    }),

    route("DELETE /vault/:vault/api/trash", {
      summary: "Purge all deleted notes, tags and files for good",
      handle: async ({ params, principal }) => (await historyFor(params, principal)).emptyTrash(),
    }),

    route("POST /vault/:vault/api/trash/:path/restore", {
      summary: "Put a deleted file back on its note, or in the place of the one that replaced it",
      scope: "vault:default:write",
      answer: z.object({ path: z.string().describe("The stored file's, from now on."), name: z.string() }),
      handle: async ({ params, principal }) =>
        (await historyFor(params, principal)).restoreFile(params.path, writerOf(principal)),
    }),

    route("DELETE /vault/:vault/api/trash/:path", {
      summary: "Purge a deleted file for good",
      handle: async ({ params, principal }) => (await historyFor(params, principal)).purgeFile(params.path),
    }),

    route("POST /vault/:vault/api/tags/:tag/restore", {
      summary: "Put a deleted tag back on its notes, with its declaration",
      scope: "vault:default:write",
      answer: z.object({ tag: z.string(), notes_tagged: z.int() }),
      async handle({ params, principal }) {
        const history = await historyFor(params, principal);
        const deleted = await history.requireDeletedTag(params.tag);
        return { tag: deleted.tag, notes_tagged: await history.restoreTag(deleted, writerOf(principal)) };
      },
    }),
  ];
}

/** What one turn has written. */
export function turnNoteRoutes({ vaultCallers, history }: Uses<"vaultCallers" | "history">): Route[] {
  const checkMessage = async (principal: Principal, id: string) =>
    checkVisible(principal, (await history.timeline(id)).message, noSuchMessage(id));
  return [
    route("GET /api/messages/:id/notes", {
      summary: "List the notes and tags that an agent wrote while it worked on a message",
      scope: "agent:read",
      memberScope: "agent:read",
      checksChannel: true,
      answer: z.object({ notes: z.array(TurnChange) }),
      async handle({ params: { id }, principal }) {
        await checkMessage(principal, id);
        return { notes: await vaultCallers.changesOfTurn(id) };
      },
    }),

    route("POST /api/messages/:id/notes/restore", {
      summary: "Put all those notes back as they were before the turn",
      scope: "vault:default:write",
      memberScope: "vault:default:write",
      checksChannel: true,
      body: z.strictObject({ force: z.boolean().optional().describe("Also those that someone has edited since.") }),
      answer: ok({ restored: z.int(), left: z.array(TurnChange.extend({ reason: z.string() })) }),
      async handle({ params: { id }, body, principal }) {
        await checkMessage(principal, id);
        return { ok: true, ...(await vaultCallers.undoTurn(id, principal, body)) };
      },
    }),
  ];
}
