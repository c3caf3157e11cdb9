import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { unescape as decodeName } from "node:querystring";
import type { Duplex } from "node:stream";
import type { GatewayServices } from "../core/ports/gateway.ts";
import { isSameSecret } from "../core/secret.ts";
import { type Destination, type EgressPolicy, parseDestination } from "./egress.ts";
import { createQuota, type Exchange, LIMITS, Refusal, readBody, refuse, refuseTunnel } from "./exchange.ts";
import { createMcpRoute, MCP_METHODS } from "./mcp-route.ts";
import { createModelRoute, MODEL_PATHS } from "./model-route.ts";
import { createProxy } from "./proxy.ts";
import { createInterceptor, type Interception, type Link } from "./secrets/interceptor.ts";
import { createUpstream } from "./upstream.ts";

/** The gateway's own name, for a sandbox whose only way out is the proxy. */
export const GATEWAY_HOST = "gateway.tandem.internal";

const TUNNEL_OPEN = "HTTP/1.1 200 Connection Established\r\n\r\n";

export type Gateway = ReturnType<typeof createGateway>;

export interface GatewayDeps extends EgressPolicy {
  services: GatewayServices;
  /** Tells the sandbox from other programs, where the gateway listens on a port and not on a private socket. */
  secret?: string;
  /** For a sandbox that has secrets with hosts. */
  interception?: Interception;
}

/** The daemon's end of one sandbox's socket: the model, MCP servers and a proxy. It trusts nothing that it is sent. */
export function createGateway({ services, network, egress, secret, interception }: GatewayDeps) {
  const upstream = createUpstream();
  const serveModel = createModelRoute({ services, network, upstream });
  const serveMcp = createMcpRoute({ services, upstream });
  const proxy = createProxy({ services, network, egress });
  const interceptor = interception && createInterceptor(interception, proxy);

  const claimCalls = createQuota(LIMITS.calls, `${LIMITS.calls} calls open`);
  const claimProxied = createQuota(LIMITS.proxied, `${LIMITS.proxied} connections open through the proxy`);
  const claimIntercepted = createQuota(LIMITS.proxied, `${LIMITS.proxied} requests open to the hosts of secrets`);
  const claimMemory = createQuota(LIMITS.heldBytes, "too many large requests open");

  /** Each connection, with its open requests: Node tells a pipelined one nothing when the connection closes. */
  const connections = new Map<Duplex, Set<AbortController>>();
  const tunnelsToSelf = new WeakSet<Duplex>();
  const interceptedTunnels = new WeakMap<Duplex, Link>();
  const modelCalls = new Set<Promise<void>>();

  function track(socket: Duplex): void {
    if (connections.has(socket)) return;
    const requests = new Set<AbortController>();
    connections.set(socket, requests);
    // Node takes its own listener off a socket that it hands over for CONNECT.
    socket.on("error", () => socket.destroy());
    socket.once("close", () => {
      connections.delete(socket);
      for (const request of requests) request.abort();
    });
  }

  /** A signal for the end of a connection, which is of no more interest once `response` is complete. */
  function hangUpOf(socket: Duplex, response?: ServerResponse): AbortSignal {
    const requests = connections.get(socket);
    if (!requests) return AbortSignal.abort();
    const request = new AbortController();
    requests.add(request);
    response?.once("finish", () => requests.delete(request));
    return request.signal;
  }

  const mayProxy = (request: IncomingMessage) => secret === undefined || hasProxyPassword(request, secret);

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    using memory = claimMemory(0);
    const signal = hangUpOf(request.socket, response);
    const exchange = { request, response, signal, readBody: () => readBody(request, memory) };
    const link = interceptedTunnels.get(request.socket);
    if (link) {
      using _slot = claimIntercepted(1);
      return await interceptor?.serve(exchange, link, request.url ?? "");
    }
    const direct = request.url?.startsWith("/");
    const url = URL.parse(`${direct ? `http://${GATEWAY_HOST}` : ""}${request.url}`);
    if (url?.protocol !== "http:") {
      throw new Refusal(400, "The proxy forwards http:// URLs alone. Use CONNECT for anything else.");
    }
    const destination = destinationOf(`${url.hostname}:${url.port || 80}`);
    const known = tunnelsToSelf.has(request.socket) || (direct ? secret === undefined : mayProxy(request));

    if (destination.host === GATEWAY_HOST) {
      const path = (secret && afterSecret(url.pathname, secret)) || (known && url.pathname);
      if (path) return await serve(exchange, path, url.search);
      if (direct) throw new Refusal(403, "This gateway belongs to another sandbox. Use the URL that yours was given.");
    }
    if (!known) throw passwordNeeded();
    using _slot = claimProxied(1);
    await (interceptor?.covers(destination) ? interceptor : proxy).forward(exchange, destination, url);
  }

  async function serve(exchange: Exchange, path: string, query: string): Promise<void> {
    using _slot = claimCalls(1);
    const { method = "" } = exchange.request;
    if (method === "POST" && MODEL_PATHS.includes(path)) {
      const call = serveModel(exchange, path, query);
      modelCalls.add(call);
      return await call.finally(() => modelCalls.delete(call));
    }
    const name = /^\/mcp\/([^/]+)$/.exec(path)?.[1];
    if (name && MCP_METHODS.includes(method)) return await serveMcp(exchange, decodeName(name), query);
    throw new Refusal(404, `The gateway serves POST ${MODEL_PATHS.join(", POST ")} and /mcp/<name> alone.`);
  }

  async function openTunnel(client: Duplex, destination: Destination, greeting: string): Promise<void> {
    using _slot = claimProxied(1);
    const tunnel = { client, destination, greeting, signal: hangUpOf(client) };
    if (!interceptor?.covers(destination)) return await proxy.tunnel(tunnel);
    await interceptor.tunnel(tunnel, (inner, link) => {
      interceptedTunnels.set(inner, link);
      server.emit("connection", inner);
    });
  }

  async function handleConnect(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    if (!mayProxy(request)) throw passwordNeeded();
    const destination = destinationOf(request.url ?? "");
    // Node's parser fails an assertion, which ends the daemon, if it takes over a socket with an answer under way.
    if (request.socket.bytesWritten > 0 || connections.get(socket)?.size) {
      throw new Refusal(400, "CONNECT must be the first request on its connection. Open a new one.");
    }
    socket.unshift(head);
    if (destination.host !== GATEWAY_HOST) return await openTunnel(socket, destination, TUNNEL_OPEN);
    // Node's own `fetch` tunnels even plain HTTP through a proxy.
    tunnelsToSelf.add(socket);
    socket.write(TUNNEL_OPEN);
    server.emit("connection", socket);
  }

  // Closing an idle connection could race with the next call on it, and their number is bounded anyway.
  // A request takes as long as its body needs, which for a large push can be an hour.
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0 })
    .on("connection", track)
    .on("request", (request, response) => handle(request, response).catch((error) => refuse(response, error)))
    .on("connect", (request, socket, head) =>
      handleConnect(request, socket, head).catch((error) => refuseTunnel(socket, error)),
    );
  server.maxConnections = LIMITS.connections;

  return {
    /** The caller makes it listen. */
    server,
    /** Serves a connection to a forwarded port, with the checks of a CONNECT. */
    forward(client: Duplex, destination: Destination): void {
      track(client);
      openTunnel(client, destination, "").catch(() => client.destroy());
    },
    /** Ends every connection, and resolves once every model call has been booked. */
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const [socket, requests] of connections) {
        for (const request of requests) request.abort();
        socket.destroy();
      }
      await Promise.allSettled([closed, ...modelCalls]);
      upstream.close();
    },
  };
}

function destinationOf(authority: string): Destination {
  const destination = parseDestination(authority);
  if (!destination) throw new Refusal(400, "The destination is not a host and a port. Write it as example.com:443.");
  return destination;
}

function passwordNeeded(): Refusal {
  return new Refusal(407, "This proxy needs its password. Use the URL in HTTPS_PROXY as it is.");
}

/** Whether a request gives the secret as the proxy's password, under any user name. */
function hasProxyPassword({ headers }: IncomingMessage, secret: string): boolean {
  const [, encoded = ""] = /^Basic +(\S+)$/i.exec(headers["proxy-authorization"] ?? "") ?? [];
  const pair = Buffer.from(encoded, "base64").toString();
  return isSameSecret(pair.slice(pair.indexOf(":") + 1), secret);
}

/** What follows `/<secret>` in a path, if it starts so. */
function afterSecret(path: string, secret: string): string | undefined {
  const [, first = "", ...rest] = path.split("/");
  return isSameSecret(first, secret) ? `/${rest.join("/")}` : undefined;
}
