import { type IncomingMessage, STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import { isOwner, type Principal } from "../core/principal.ts";
import type { Joinable } from "../terminals/terminal.ts";
import { createAuthenticate } from "./authenticate.ts";
import { checkOrigin } from "./origin.ts";
import type { Uses } from "./services.ts";
import { optionsOf, requireVisible, SocketQuery } from "./terminal-routes.ts";
import { serveViewer } from "./terminal-viewer.ts";

const PATH = /^(?:\/agent)?\/terminal\/([^/?]+)(?:\?|$)/;
const MAX_FRAME_BYTES = 1024 * 1024;

/** Any other request that offers an upgrade, as some HTTP clients always do, is served as usual. */
export function isTerminalUpgrade({ method, url = "", headers }: IncomingMessage): boolean {
  return method === "GET" && headers.upgrade?.toLowerCase() === "websocket" && PATH.test(url);
}

/** The server's `upgrade` listener. A caller is known to be the owner before the connection becomes a WebSocket. */
export function createTerminalUpgrade(
  services: Uses<"caughtUp" | "log" | "terminals" | "publicUrl" | "host"> & Parameters<typeof createAuthenticate>[0],
) {
  const { caughtUp, revocations, log, terminals } = services;
  const authenticate = createAuthenticate(services);

  async function authorize(request: Request): Promise<Principal> {
    const principal = await authenticate(request);
    if (principal && isOwner(principal)) return principal;
    throw new TandemError(
      principal ? "insufficient_scope" : "unauthorized",
      "A terminal needs the scope agent:admin. Sign in, or get a token with `tandem token --scope agent:admin`.",
    );
  }

  async function terminalFor(agent: string, query: Record<string, string>, principal: Principal): Promise<Joinable> {
    const { id, ...opening } = parse(SocketQuery, query, "The query");
    await caughtUp();
    if (id === undefined) return terminals.open(agent, optionsOf(opening, principal));
    const terminal = await terminals.get(id);
    const whose = requireVisible(principal, terminal.info()).agent;
    if (whose === agent) return terminal;
    throw new TandemError("not_found", `That terminal is ${whose}'s. Put that name in the path.`);
  }

  async function upgrade(incoming: IncomingMessage, socket: Socket, head: Buffer): Promise<void> {
    const request = asRequest(incoming);
    const refusal = checkOrigin(request, services);
    if (refusal) throw refusal;
    const principal = await authorize(request);
    const { WebSocketServer } = await import("ws");
    const query = Object.fromEntries(new URL(request.url).searchParams);
    const terminal = await terminalFor(PATH.exec(incoming.url ?? "")?.[1] ?? "", query, principal);
    const server = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: MAX_FRAME_BYTES });
    server.handleUpgrade(incoming, socket, head, (webSocket) =>
      serveViewer(webSocket, terminal, revocations.lease(principal)),
    );
  }

  return (incoming: IncomingMessage, socket: Socket, head: Buffer): void => {
    socket.on("error", () => socket.destroy());
    upgrade(incoming, socket, head).catch((err) => {
      if (err instanceof TandemError) return refuse(socket, err);
      log.error({ err }, "a terminal's upgrade failed");
      refuse(socket, new TandemError("internal", "Tandem failed on this request. The daemon's log has the cause."));
    });
  };
}

/** With `?token=` as a bearer token, since a browser's WebSocket cannot send a header. */
function asRequest({ url = "", headersDistinct }: IncomingMessage): Request {
  const address = new URL(url, "http://127.0.0.1");
  const headers = new Headers(
    Object.entries(headersDistinct).map(([name, values]) => [name, values?.join("; ") ?? ""]),
  );
  const token = address.searchParams.get("token");
  if (token) headers.set("authorization", `Bearer ${encodeURIComponent(token.toWellFormed())}`);
  return new Request(address, { headers });
}

function refuse(socket: Socket, { status, message, code }: TandemError): void {
  const body = JSON.stringify({ error: message, code });
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    ...["connection: close", "content-type: application/json", `content-length: ${Buffer.byteLength(body)}`],
  ];
  socket.end(`${head.join("\r\n")}\r\n\r\n${body}`, () => socket.destroy());
}
