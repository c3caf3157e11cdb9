import { z } from "zod";
import { TokenRequest } from "../../auth/tokens.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const Listed = z.object({
  id: z.string(),
  name: z.string().optional(),
  scopes: z.array(z.string()),
  person: z.string().optional(),
  channel: z.string().optional(),
  scopedTags: z.array(z.string()).optional(),
  created_at: z.string(),
  expires_at: z.string(),
});

export function tokenRoutes({ tokens }: Uses<"tokens">): Route[] {
  return [
    route("POST /api/tokens", {
      summary: "Make a bearer token. It is shown this once",
      body: TokenRequest,
      answer: z.object({ id: z.string(), token: z.string(), expires_at: z.string() }),
      status: 201,
      handle: ({ body }) => tokens.mint(body),
    }),
    route("GET /api/tokens", {
      summary: "List tokens",
      answer: z.object({ tokens: z.array(Listed) }),
      handle: async () => ({
        tokens: (await tokens.list("bearer")).map(({ label: name, ...token }) => ({ ...token, name })),
      }),
    }),
    route("DELETE /api/tokens/:id", {
      summary: "Revoke a token",
      answer: ok({ id: z.string() }),
      async handle({ params: { id } }) {
        await tokens.revoke(id);
        return { ok: true, id };
      },
    }),
    route("POST /api/ui/sse-ticket", {
      summary: "Get a ticket that opens one event stream within a minute",
      scope: "agent:read",
      memberScope: "agent:read",
      checksChannel: true,
      answer: z.object({ ticket: z.string(), expires_at: z.string() }),
      async handle({ principal }) {
        const { token, expires_at } = await tokens.mintTicket(principal);
        return { ticket: token, expires_at };
      },
    }),
  ];
}
