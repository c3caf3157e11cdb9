import { NoteLinks, showLinks } from "../../vault/links/note-links.ts";
import { type Route, route } from "../route.ts";
import type { VaultFor } from "./shapes.ts";

export function linkRoutes(vaultFor: VaultFor): Route[] {
  return [
    // As `notes/:ref/links`, it would hide every note that is named "links".
    route("GET /vault/:vault/api/links/:ref", {
      summary: "Say where a note's links lead, which notes link to it, and which files it has",
      scope: "vault:default:read",
      answer: NoteLinks,
      handle: async ({ params, principal }) => showLinks(await vaultFor(params, principal), params.ref),
    }),
  ];
}
