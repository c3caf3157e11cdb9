import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestOptions, request, type ServerResponse } from "node:http";
import type { AddressInfo, Server, Socket } from "node:net";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import type { Credential, GatewayServices, ModelCall, ModelReceipt } from "../../src/core/ports/gateway.ts";
import { createGateway, type GatewayDeps } from "../../src/gateway/gateway.ts";

export const REAL_KEY = "sk-made-up-real/key-0123456789";

interface RigOptions extends Partial<Omit<GatewayDeps, "services">> {
  credential?: Partial<Credential>;
  services?: Partial<GatewayServices>;
  /** Runs before a receipt counts as booked. */
  booking?(): Promise<void>;
}

export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

/** A server on loopback that records each request, then answers it. */
export async function startServer(answer: (response: ServerResponse, request: IncomingMessage) => unknown) {
  const seen: (Pick<IncomingMessage, "method" | "url" | "headers" | "socket"> & { body: string })[] = [];
  const server = createServer(async (incoming, response) => {
    const { method, url, headers, socket } = incoming;
    seen.push({ method, url, headers, socket, body: await text(incoming).catch(() => "(cut off)") });
    answer(response, incoming);
  });
  const port = await listen(server);
  const stop = () => server.close().closeAllConnections();
  return { server, port, url: `http://127.0.0.1:${port}`, seen, stop, [Symbol.dispose]: stop };
}

/** A gateway on loopback, with a record of all that it tells the daemon. */
export async function startGateway({ credential, services, booking, ...deps }: RigOptions = {}) {
  const calls: ModelCall[] = [];
  const receipts: ModelReceipt[] = [];
  const refused: string[] = [];
  const { server, close } = createGateway({
    network: "restricted",
    egress: [],
    ...deps,
    services: {
      async admit(call) {
        calls.push(call);
        return {
          credential: { kind: "api-key", secret: REAL_KEY, url: "", ...credential },
          async book(receipt) {
            await booking?.();
            receipts.push(receipt);
          },
        };
      },
      toolServers: {},
      remoteServers: {},
      onRefused: (target) => refused.push(target),
      ...services,
    },
  });
  const port = await listen(server);
  const open = (options: RequestOptions) => request({ host: "127.0.0.1", port, agent: false, ...options });

  /** Resolves when the answer begins. */
  function begin(path: string, body?: string | Buffer, options?: RequestOptions): Promise<IncomingMessage> {
    const outgoing = open({ path, method: body === undefined ? "GET" : "POST", ...options });
    // The listener stays, because a body that was refused early may still be on its way when the gateway closes.
    return new Promise((resolve, reject) => outgoing.once("response", resolve).on("error", reject).end(body));
  }

  async function send(...args: Parameters<typeof begin>) {
    const answer = await begin(...args);
    return { status: answer.statusCode, headers: answer.headers, text: await text(answer) };
  }

  async function tunnel(path: string, headers = {}): Promise<{ status?: number; socket: Socket }> {
    const [answer, socket, head] = await once(open({ method: "CONNECT", path, headers }).end(), "connect");
    socket.unshift(head);
    return { status: answer.statusCode, socket };
  }

  const url = `http://127.0.0.1:${port}`;
  const connections = () => promisify(server.getConnections).call(server);
  return {
    port,
    url,
    connections,
    calls,
    receipts,
    refused,
    open,
    begin,
    send,
    tunnel,
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** The body of a small request to the model. */
export function prompt(fields: object = {}): string {
  return JSON.stringify({ model: "m", max_tokens: 50, messages: [{ role: "user", content: "hi" }], ...fields });
}
