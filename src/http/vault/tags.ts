import { z } from "zod";
import type { Vault } from "../../core/ports/vault.ts";
import { deleteTag, listTags, showTag } from "../../vault/answers.ts";
import { tagDeclaration, tagName } from "../../vault/input.ts";
import { type Route, route } from "../route.ts";
import { vaultFor, writerOf } from "./caller.ts";
import { countedTag, declaredTag } from "./shapes.ts";

export function tagRoutes(vault: Vault): Route[] {
  return [
    route("GET /vault/:vault/api/tags", {
      summary: "List the tags in use or declared",
      scope: `vault:${vault.name}:read`,
      answer: z.array(countedTag),
      handle: ({ principal }) => listTags(vaultFor(vault, principal)),
    }),
    route("GET /vault/:vault/api/tags/:tag", {
      summary: "Read a tag",
      scope: `vault:${vault.name}:read`,
      answer: countedTag,
      handle: ({ params, principal }) => showTag(vaultFor(vault, principal), params.tag),
    }),
    route("PUT /vault/:vault/api/tags/:tag", {
      summary: "Declare a tag, or merge into its declaration",
      scope: `vault:${vault.name}:write`,
      body: tagDeclaration.omit({ tag: true }),
      answer: declaredTag,
      handle: ({ params, body, principal }) => vaultFor(vault, principal).declareTag({ ...body, tag: params.tag }),
    }),
    route("POST /vault/:vault/api/tags/:tag/rename", {
      summary: "Rename a tag, or merge it into another",
      scope: `vault:${vault.name}:write`,
      body: z.object({ new_name: tagName }),
      answer: z.object({ renamed: z.int() }),
      handle: async ({ params, body, principal }) => ({
        renamed: await vaultFor(vault, principal).renameTag(params.tag, body.new_name, writerOf(principal)),
      }),
    }),
    route("DELETE /vault/:vault/api/tags/:tag", {
      summary: "Take a tag off its notes and drop its declaration",
      scope: `vault:${vault.name}:write`,
      answer: z.object({ deleted: z.literal(true), tag: z.string(), notes_untagged: z.int() }),
      handle: ({ params, principal }) => deleteTag(vaultFor(vault, principal), params.tag, writerOf(principal)),
    }),
  ];
}
