import { z } from "zod";
import { Attachment } from "../../core/ports/vault.ts";
import { writerOf } from "../../vault/callers.ts";
import { noSuchFile } from "../../vault/missing.ts";
import { download } from "../download.ts";
import { type Route, route } from "../route.ts";
import type { VaultFor } from "./shapes.ts";
import { readUpload } from "./upload.ts";

export function fileRoutes(vaultFor: VaultFor): Route[] {
  return [
    route("GET /vault/:vault/api/notes/:ref/attachments", {
      summary: "List a note's attachments",
      scope: "vault:default:read",
      answer: z.array(Attachment),
      handle: async ({ params, principal }) => (await vaultFor(params, principal)).attachments(params.ref),
    }),
    route("POST /vault/:vault/api/notes/:ref/attachments", {
      summary: "Attach a stored file to a note",
      scope: "vault:default:write",
      body: z.object({ path: z.string(), mimeType: z.string().optional(), mime_type: z.string().optional() }),
      answer: Attachment,
      status: 201,
      handle: async ({ params, body, principal }) =>
        (await vaultFor(params, principal)).attach(params.ref, {
          path: body.path,
          mimeType: body.mimeType ?? body.mime_type,
        }),
    }),
    route("DELETE /vault/:vault/api/notes/:ref/attachments", {
      summary: "Take a file off a note. An upload that no other note has goes to the trash",
      scope: "vault:default:write",
      query: z.object({ path: z.string().describe("The stored file's.") }),
      handle: async ({ params, query, principal }) =>
        (await vaultFor(params, principal)).detach(params.ref, query.path, writerOf(principal)),
    }),
    route("POST /vault/:vault/api/storage/upload", {
      summary: 'Store the "file" of a multipart form',
      scope: "vault:default:write",
      answer: z.object({
        path: z.string(),
        size: z.int(),
        mimeType: z.string(),
        link: z.string().describe("The target of a link to it, in a note that has it attached."),
      }),
      status: 201,
      async handle({ params, principal, request }) {
        const [vault, file] = [await vaultFor(params, principal), await readUpload(request)];
        const stored = await vault.storeFile(file);
        // A remote vault keeps no file's name, and a folder may have had to choose another.
        const link = vault.isRemote ? stored.path : ((await vault.storedFile(stored.path))?.place ?? file.name);
        return { ...stored, link };
      },
    }),
    route("GET /vault/:vault/api/storage/:path", {
      summary: "Download a stored file",
      scope: "vault:default:read",
      answer: "application/octet-stream",
      async handle({ params, principal }) {
        const file = await (await vaultFor(params, principal)).storedFile(params.path);
        if (!file) throw noSuchFile(params.path);
        return download(file);
      },
    }),
  ];
}
