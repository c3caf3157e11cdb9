import { z } from "zod";
import { includes } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import { MAX_CELLS, TerminalInfo, TerminalMode, type TerminalOptions } from "../core/ports/terminal.ts";
import { audiencesOf, type Principal } from "../core/principal.ts";
import { count, ok, type Route, route } from "./route.ts";
import type { Uses } from "./services.ts";

/** A watcher has nothing to lose, and needs only to outlast a reconnection. */
const KEEP_SECONDS = { watch: 20, shell: 300, "take-over": 300 };

const Opening = z.object({
  mode: TerminalMode.default("watch"),
  threadId: z.string().optional(),
  cols: count(80, MAX_CELLS),
  rows: count(24, MAX_CELLS),
  keepSeconds: z.coerce.number().int().min(1).max(3600).optional(),
});

export const SocketQuery = Opening.extend({
  id: z.string().optional().describe("An open terminal to join, in place of opening one."),
  token: z.string().optional().describe("A bearer token, for a client that cannot send headers."),
});

export function optionsOf(opening: z.output<typeof Opening>, principal: Principal): TerminalOptions {
  const { mode, threadId, cols, rows, keepSeconds = KEEP_SECONDS[mode] } = opening;
  return { mode, threadId, cols, rows, keepSeconds, principalId: principal.id, audiences: audiencesOf(principal) };
}

/** Gives the terminal, unless it is another audience's. */
export function requireVisible(principal: Principal, terminal: TerminalInfo): TerminalInfo {
  if (includes(audiencesOf(principal), terminal.audience)) return terminal;
  throw new TandemError("not_found", "That terminal is someone else's. Open one of your own.");
}

export function terminalRoutes({ terminals }: Uses<"terminals">): Route[] {
  return [
    route("GET /api/terminals", {
      summary: "List the open terminals",
      answer: z.object({ terminals: z.array(TerminalInfo) }),
      handle: async ({ principal }) => ({
        terminals: (await terminals.list()).filter(({ audience }) => includes(audiencesOf(principal), audience)),
      }),
    }),
    route("GET /api/terminals/:id", {
      summary: "Describe a terminal, or say why it ended",
      answer: z.object({ terminal: TerminalInfo }),
      handle: async ({ params: { id }, principal }) => ({
        terminal: requireVisible(principal, await terminals.describe(id)),
      }),
    }),
    route("POST /api/terminals", {
      summary: "Open a terminal, to be joined by WebSocket",
      body: Opening.extend({ agent: z.string() }),
      answer: ok({ terminal: TerminalInfo }),
      status: 201,
      handle: async ({ body, principal }) => ({
        ok: true,
        terminal: (await terminals.open(body.agent, optionsOf(body, principal))).info(),
      }),
    }),
    route("DELETE /api/terminals/:id", {
      summary: "End a terminal",
      answer: ok({ id: z.string() }),
      async handle({ params: { id }, principal }) {
        requireVisible(principal, await terminals.describe(id));
        await terminals.end(id);
        return { ok: true, id };
      },
    }),
    // An upgrade never gets here: terminal-socket.ts takes it from the server.
    route("GET /terminal/:agent", {
      summary:
        "As a WebSocket, open or join a terminal: binary frames are its bytes, and text frames are JSON such as " +
        '{"type":"resize","cols":80,"rows":24}. A plain request leads to the page',
      query: SocketQuery,
      answer: "application/octet-stream",
      handle: async ({ params: { agent } }) =>
        new Response(null, { status: 302, headers: { location: `../app/terminal/${encodeURIComponent(agent)}` } }),
    }),
  ];
}
