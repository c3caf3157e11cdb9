import { z } from "zod";
import { parse } from "../../core/parse.ts";
import { FolderDraft, VaultDraft, VaultStatus } from "../../core/ports/vaults.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

export function agentVaultRoutes({
  vaults,
  vaultCallers,
  definitions,
}: Uses<"vaults" | "vaultCallers" | "definitions">): Route[] {
  return [
    route("GET /api/me/vaults", {
      summary: "List the vaults in which the caller can read notes",
      scope: "agent:read",
      memberScope: "vault:default:read",
      answer: z.object({
        vaults: z.array(z.object({ vault: z.string(), canWrite: z.boolean(), isFolder: z.boolean() })),
      }),
      handle: async ({ principal }) => ({ vaults: await vaultCallers.readable(principal) }),
    }),
    route("GET /api/agent-vaults", {
      summary: "List the vaults, the embedded one first, and how each is doing",
      scope: "agent:read",
      answer: z.object({ vaults: z.array(VaultStatus) }),
      handle: async () => ({ vaults: await vaults.list() }),
    }),
    route("POST /api/agent-vaults", {
      summary:
        "Add a remote vault or a folder, or change its token or its folder. With a remote one's name too, change its URL",
      body: VaultDraft.extend({ folder: FolderDraft.shape.folder.optional() }).strict(),
      answer: ok({ vault: VaultStatus, existed: z.boolean() }),
      status: 201,
      async handle({ body }) {
        const { name, existed } =
          body.folder === undefined
            ? await vaults.add(body)
            : { name: body.vault, existed: await vaults.folders.add(parse(FolderDraft, body, "A folder")) };
        await definitions.retryErrors();
        return { ok: true, vault: await vaults.status(name), existed };
      },
    }),
    route("GET /api/agent-vaults/:vault/webhook", {
      summary: "Get the URL, secret included, for a trigger that is set by hand",
      answer: z.object({ url: z.string() }),
      handle: async ({ params }) => ({ url: await vaults.webhookUrl(params.vault) }),
    }),
    route("DELETE /api/agent-vaults/:vault", {
      summary: "Remove a remote vault or a folder, and take its agents out of service. Its notes stay",
      query: z.object({ force: z.stringbool().optional().describe("Drop the deliveries that are waiting.") }),
      answer: ok({ vault: z.string(), removed: z.boolean() }),
      handle: async ({ params: { vault }, query }) => ({ ok: true, vault, removed: await vaults.remove(vault, query) }),
    }),
  ];
}
