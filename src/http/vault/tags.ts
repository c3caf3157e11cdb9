import { z } from "zod";
import { deleteTag, listTags, showTag } from "../../vault/answers.ts";
import { writerOf } from "../../vault/callers.ts";
import { tagDeclaration, tagName } from "../../vault/input.ts";
import { type Route, route } from "../route.ts";
import { countedTag, declaredTag, type VaultFor } from "./shapes.ts";

export function tagRoutes(vaultFor: VaultFor): Route[] {
  return [
    route("GET /vault/:vault/api/tags", {
      summary: "List the tags in use or declared",
      scope: "vault:default:read",
      answer: z.array(countedTag),
      handle: async ({ params, principal }) => listTags(await vaultFor(params, principal)),
    }),
    route("GET /vault/:vault/api/tags/:tag", {
      summary: "Read a tag",
      scope: "vault:default:read",
      answer: countedTag,
      handle: async ({ params, principal }) => showTag(await vaultFor(params, principal), params.tag),
    }),
    route("PUT /vault/:vault/api/tags/:tag", {
      summary: "Declare a tag, or merge into its declaration",
      scope: "vault:default:write",
      body: tagDeclaration.omit({ tag: true }),
      answer: declaredTag,
      handle: async ({ params, body, principal }) =>
        (await vaultFor(params, principal)).declareTag({ ...body, tag: params.tag }),
    }),
    route("POST /vault/:vault/api/tags/:tag/rename", {
      summary: "Rename a tag, or merge it into another",
      scope: "vault:default:write",
      body: z.object({ new_name: tagName }),
      answer: z.object({ renamed: z.int() }),
      handle: async ({ params, body, principal }) => ({
        renamed: await (await vaultFor(params, principal)).renameTag(params.tag, body.new_name, writerOf(principal)),
      }),
    }),
    route("DELETE /vault/:vault/api/tags/:tag", {
      summary: "Take a tag off its notes and drop its declaration",
      scope: "vault:default:write",
      answer: z.object({ deleted: z.literal(true), tag: z.string(), notes_untagged: z.int() }),
      handle: async ({ params, principal }) =>
        deleteTag(await vaultFor(params, principal), params.tag, writerOf(principal)),
    }),
  ];
}
