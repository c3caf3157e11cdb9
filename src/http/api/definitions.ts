import { z } from "zod";
import type { Definition } from "../../agents/definitions.ts";
import { editable, withoutPending } from "../../agents/editable.ts";
import { review } from "../../agents/reach-summary.ts";
import { entriesOf } from "../../agents/spec.ts";
import { TandemError } from "../../core/errors.ts";
import { textField } from "../../core/ports/vault.ts";
import { audiencesOf } from "../../core/principal.ts";
import { clip } from "../../core/text.ts";
import { BUILT_IN_TOOLS } from "../../core/tools.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { Def, DefToEdit, Requests } from "./shapes.ts";

const Changes = z.object({
  systemPrompt: z.string().optional(),
  wants: z.string().optional(),
  metadata: z.record(z.string(), z.unknown()).optional(),
});

export function describeDefinition(definition: Definition): Def {
  const { noteId, vault, name, status, reason, warnings, pending, revision, serving, note } = definition;
  return {
    noteId,
    name,
    channel: name,
    vault,
    source: "def",
    status,
    reason,
    warnings,
    revision,
    pending: pending.map(({ field }) => field),
    changes: pending,
    review: review(pending, note.content),
    inService: serving !== undefined,
    backend: serving?.backend ?? "programmatic",
    mode: serving?.mode ?? "single-threaded",
    model: serving?.model,
    wants: entriesOf(note.metadata, "wants"),
    connections: [],
    description: textField(note.metadata, "description"),
    systemPromptPreview: clip(note.content, 200),
    systemPrompt: note.content,
    spec: serving,
  };
}

export function definitionRoutes(services: Uses<"definitions" | "authoring" | "history" | "approvals">): Route[] {
  const { definitions, authoring, history, approvals } = services;
  return [
    route("GET /api/agent-defs", {
      summary: "List definitions",
      scope: "agent:read",
      answer: z.object({ defs: z.array(Def) }),
      handle: async () => ({
        defs: (await definitions.list()).map(describeDefinition).map(({ systemPrompt: _, spec: __, ...def }) => def),
      }),
    }),
    route("GET /api/agent-defs/:noteId", {
      summary: "Get a definition, with its fields ready to edit",
      scope: "agent:read",
      answer: DefToEdit,
      async handle({ params }) {
        const definition = await definitions.get(params.noteId);
        return { def: describeDefinition(definition), ...editable(definition), builtInTools: BUILT_IN_TOOLS };
      },
    }),
    route("GET /api/agent-defs/:noteId/requests", {
      summary: "List the hosts that an agent's recent turns were refused, and the tools that it is always allowed",
      answer: Requests,
      async handle({ params, principal }) {
        const { serving, noteId } = await definitions.get(params.noteId);
        if (!serving) return { refusedHosts: [], allowedTools: [] };
        const agent = { ...serving, definitionId: noteId };
        return {
          refusedHosts: await history.refusedHosts(agent, audiencesOf(principal)),
          allowedTools: await approvals.allowedTools(agent),
        };
      },
    }),
    route("POST /api/agent-defs", {
      summary: "Write a definition note",
      body: Changes.extend({ name: z.string(), vault: z.string().optional(), backend: z.string().optional() }),
      answer: ok({ def: Def }),
      status: 201,
      async handle({ body: { vault, systemPrompt = "", metadata, wants, ...fields } }) {
        const draft = { content: systemPrompt, metadata: { ...metadata, ...fields, ...(wants && { wants }) } };
        return { ok: true, def: describeDefinition(await authoring.create(draft, vault)) };
      },
    }),
    route("PATCH /api/agent-defs/:noteId", {
      summary: "Change a definition. A null in metadata removes that field",
      body: Changes.strict(),
      answer: ok({ def: Def }),
      async handle({ params, body: { systemPrompt, metadata, wants } }) {
        const changes = {
          content: systemPrompt,
          metadata: { ...metadata, ...(wants !== undefined && { wants: wants || null }) },
        };
        return { ok: true, def: describeDefinition(await authoring.edit(params.noteId, changes)) };
      },
    }),
    route("POST /api/agent-defs/:noteId/approve", {
      summary: "Approve a definition's pending changes. With a revision, only if they are still those",
      body: z.object({ revision: z.string().optional() }),
      answer: ok({ def: Def }),
      handle: async ({ params, body }) => ({
        ok: true,
        def: describeDefinition(await definitions.approve(params.noteId, body.revision)),
      }),
    }),
    route("POST /api/agent-defs/:noteId/decline", {
      summary: "Put a definition's pending fields back to what was last approved",
      body: z.object({ revision: z.string().optional() }),
      answer: ok({ def: Def }),
      async handle({ params: { noteId }, body }) {
        const definition = await definitions.get(noteId);
        if ((body.revision ?? definition.revision) !== definition.revision)
          throw new TandemError("conflict", "The definition has changed since you looked. Review it again.");
        if (!definition.serving)
          throw new TandemError("conflict", "This agent has never been in service. Rename it or delete it instead.");
        return { ok: true, def: describeDefinition(await authoring.edit(noteId, withoutPending(definition))) };
      },
    }),
    route("DELETE /api/agent-defs/:noteId", {
      summary: "Delete a definition note and its agent",
      answer: ok({ vault: z.string(), name: z.string(), removed: z.boolean() }),
      async handle({ params }) {
        const { vault, name } = await authoring.remove(params.noteId);
        return { ok: true, vault, name, removed: true };
      },
    }),
  ];
}
