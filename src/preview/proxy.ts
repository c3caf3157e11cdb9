import {
  Agent,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request,
  type ServerResponse,
  STATUS_CODES,
} from "node:http";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { WebServers } from "../core/ports/preview.ts";
import { headersIn, headersOut } from "./headers.ts";

/** Each connection is a process on the host. */
const MOST_CONNECTIONS = 64;

export type PreviewProxy = ReturnType<typeof createProxy>;

/** Passes requests and WebSockets to one server in a sandbox. Its methods reject if that server gives no answer. */
export function createProxy(servers: WebServers, port: number) {
  const inner = `http://localhost:${port}`;
  const agent = new Agent({ keepAlive: true, maxSockets: MOST_CONNECTIONS });
  agent.createConnection = (_, done) => {
    servers.connect(port).then(
      (socket) => done?.(null, socket),
      (error) => done?.(error, undefined as never),
    );
    return undefined;
  };
  let webSockets = 0;

  function send(incoming: IncomingMessage, headers: OutgoingHttpHeaders, signal: AbortSignal) {
    const { method, url: path } = incoming;
    const hasBody = Boolean(Number(headers["content-length"]) || headers["transfer-encoding"]);
    return new Promise<{ answer: IncomingMessage; socket?: Duplex }>((resolve, reject) => {
      let isAnswered = false;
      const outgoing = request({ agent, method, path, headers, signal })
        .on("response", (answer) => {
          isAnswered = true;
          resolve({ answer: answer.on("error", () => {}) });
        })
        .on("upgrade", (answer, socket, head) => {
          socket.unshift(head);
          resolve({ answer, socket });
        })
        .on("close", () => reject(new Error("The server closed the connection")))
        .on("error", (error) => {
          // A server may close an idle connection just as it is used again.
          const isSafeToRepeat = outgoing.reusedSocket && !isAnswered && method === "GET" && !hasBody;
          if (isSafeToRepeat && !signal.aborted) resolve(send(incoming, headers, signal));
          else reject(error);
        });
      if (hasBody) incoming.pipe(outgoing);
      else outgoing.end();
    });
  }

  return {
    async serve(
      incoming: IncomingMessage,
      response: ServerResponse,
      outer: string,
      signal: AbortSignal,
    ): Promise<void> {
      const { answer, socket } = await send(incoming, headersIn(incoming.headers, { outer, inner }), signal);
      if (socket) {
        socket.destroy();
        throw new Error("The server switched protocols unasked");
      }
      response.writeHead(answer.statusCode ?? 502, headersOut(answer.headers, { outer, inner }, servers.isRestricted));
      // An event stream's first event may be long in coming.
      response.flushHeaders();
      await pipeline(answer, response).catch(() => {});
    },

    async upgrade(incoming: IncomingMessage, client: Duplex, outer: string, signal: AbortSignal): Promise<void> {
      if (webSockets >= MOST_CONNECTIONS) return endWith(client, 503);
      using counted = new DisposableStack();
      webSockets++;
      counted.defer(() => void webSockets--);
      const switching = { connection: "Upgrade", upgrade: "websocket" };
      const headers = { ...headersIn(incoming.headers, { outer, inner }), ...switching };
      const { answer, socket } = await send(incoming, headers, signal);
      if (!socket) return endWith(client, answer.resume().statusCode ?? 502);
      const agreed = Object.entries(answer.headers).filter(([name]) => name.startsWith("sec-websocket-"));
      client.write(headOf(101, { ...switching, ...Object.fromEntries(agreed) }));
      await Promise.all([pipeline(socket, client, { signal }), pipeline(client, socket, { signal })]).catch(() => {});
    },

    close: () => agent.destroy(),
  };
}

const headOf = (status: number, headers: OutgoingHttpHeaders) =>
  [
    `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ""}`,
    ...Object.entries(headers).map((one) => one.join(": ")),
    "\r\n",
  ].join("\r\n");

/** Refuses an upgrade. */
export function endWith(client: Duplex, status: number): void {
  client.end(headOf(status, { connection: "close", "content-length": 0 }), () => client.destroy());
}
