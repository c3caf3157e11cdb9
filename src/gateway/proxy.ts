import { lookup } from "node:dns/promises";
import { addAbortListener, once } from "node:events";
import { type ClientRequest, request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import pLimit from "p-limit";
import type { GatewayServices } from "../core/ports/gateway.ts";
import { proxyFor, TunnelForbidden, trustsProxyLookups } from "../network/proxy-settings.ts";
import { openTunnel, proxySecrets, requestThrough } from "../network/tunnel.ts";
import { hostAddresses } from "./addresses.ts";
import {
  type Destination,
  type EgressPolicy,
  formatDestination,
  judgeAddresses,
  judgeDestination,
  mayPassOnName,
} from "./egress.ts";
import { codeOf, type Exchange, Refusal, timedOut, write } from "./exchange.ts";
import { asterisks, createRedactor } from "./redactor.ts";

const CONNECT_TIMEOUT_MS = 30_000;

/** Look-ups queue for the few threads of the whole daemon, so a sandbox's own queue is kept here. */
const MAX_LOOKUPS = 2;

const HOP_BY_HOP = /^(connection|expect|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade)$/;

interface ProxyDeps extends EgressPolicy {
  services: Pick<GatewayServices, "onRefused">;
}

/** A connection that is to lead to a host: after CONNECT, or from a forwarded port. */
export interface Tunnel {
  client: Duplex;
  destination: Destination;
  /** Aborts when `client` has closed. */
  signal: AbortSignal;
  /** What the client is sent once the way is open. */
  greeting: string;
}

/** Straight to the addresses that were checked, or through the company's proxy: by name, or pinned to one of them. */
type Route = { addresses: string[] } | { via: URL; pinnedTo?: string };

export type HttpProxy = ReturnType<typeof createProxy>;

/** An HTTP proxy to the hosts that a sandbox may reach. Its promises are pending while a connection is open. */
export function createProxy({ services, ...policy }: ProxyDeps) {
  const inTurn = pLimit(MAX_LOOKUPS);
  const goesByName = (destination: Destination) => mayPassOnName(policy, destination, trustsProxyLookups());

  function refusal(target: string, reason: string): Refusal {
    services.onRefused(target, reason);
    return new Refusal(403, reason);
  }

  /** For a name that is not listed, when the company's proxy is of no use without it. */
  function needsName(destination: Destination, cause: string): Refusal {
    const target = formatDestination(destination);
    const orTrust = mayPassOnName(policy, destination, true) ? ", or start Tandem with TANDEM_PROXY_LOOKUPS=1" : "";
    return refusal(target, `${cause}. To let the proxy look it up, add ${target} to this agent's "egress"${orTrust}.`);
  }

  /**
   * The addresses that the sandbox may reach a destination at. Empty if the name has none here and the company's proxy
   * is to look it up, since many such networks resolve no outside names.
   */
  async function allowedAddresses(destination: Destination, signal: AbortSignal, isSecure = true): Promise<string[]> {
    const own = hostAddresses();
    let verdict = judgeDestination(policy, destination, own);
    if (verdict === "resolve") {
      const found = await inTurn(() => {
        signal.throwIfAborted();
        return lookup(destination.host, { all: true }).catch((error) => {
          if (!proxyFor({ ...destination, isSecure })) throw unreachable(formatDestination(destination), error);
          if (goesByName(destination)) return [];
          throw needsName(destination, `This machine finds no address for ${destination.host} (${codeOf(error)})`);
        });
      });
      if (found.length === 0) return [];
      const resolved = found.map(({ address }) => address);
      verdict = judgeAddresses(policy, destination, resolved, own);
    }
    if ("addresses" in verdict) return verdict.addresses;
    throw refusal(verdict.target, verdict.reason);
  }

  async function routeTo(destination: Destination, signal: AbortSignal, isSecure: boolean): Promise<Route> {
    const addresses = await allowedAddresses(destination, signal, isSecure);
    signal.throwIfAborted();
    const proxies = [destination.host, ...addresses].map((host) => proxyFor({ ...destination, host, isSecure }));
    const [via] = proxies;
    if (!via || proxies.includes(undefined)) return { addresses };
    if (isIP(destination.host) || goesByName(destination)) return { via };
    // A proxy takes one address, and not every proxy has IPv6.
    return { via, pinnedTo: addresses.find((address) => isIP(address) === 4) ?? addresses[0] };
  }

  async function open(route: Route, destination: Destination, signal: AbortSignal): Promise<Socket> {
    if ("addresses" in route) return connectTo(destination, route.addresses, signal);
    const { via, pinnedTo } = route;
    const socket = await openTunnel(via, { ...destination, host: pinnedTo ?? destination.host }, signal).catch(
      (error) => {
        if (!pinnedTo || !(error instanceof TunnelForbidden)) throw error;
        throw needsName(destination, `The proxy allows no tunnel to ${pinnedTo}, the address of ${destination.host}`);
      },
    );
    return Object.assign(socket, { allowHalfOpen: true });
  }

  async function dial(destination: Destination, signal: AbortSignal): Promise<Socket> {
    try {
      return await open(await routeTo(destination, signal, true), destination, signal);
    } catch (error) {
      throw unreachable(formatDestination(destination), error);
    }
  }

  async function begin({ request, signal }: Exchange, destination: Destination, url: URL): Promise<ClientRequest> {
    const route = await routeTo(destination, signal, false);
    // The caller's own Host header could name another site on the same server.
    const headers = { ...endToEnd(request.headers), ...framing(request.headers), host: url.host };
    const options = { method: request.method, headers, signal };
    const path = url.pathname + url.search;
    // A pinned request needs a tunnel: asked for a URL, a proxy would put the address in place of the site's name.
    if ("via" in route && !route.pinnedTo)
      return requestThrough(route.via, new URL(`http://${formatDestination(destination)}${path}`), options);
    const server = await open(route, destination, signal);
    return httpRequest({ ...options, path, createConnection: () => server }).once("close", () => server.destroy());
  }

  return {
    /** Throws the refusal of a destination that the sandbox may not reach. */
    admit: allowedAddresses,
    dial,

    async tunnel({ client, destination, signal, greeting }: Tunnel): Promise<void> {
      const server = await dial(destination, signal);
      using _hangUp = addAbortListener(signal, () => {
        // A client that has ended in good order may have last words still on their way.
        if (client.readableEnded) server.setTimeout(CONNECT_TIMEOUT_MS, () => server.destroy()).destroySoon();
        else server.destroy();
      });
      client.write(greeting);
      client.pipe(server).pipe(client);
      await once(server, "close").catch(() => client.destroy());
    },

    /** Serves a plain HTTP request for an absolute URL. */
    async forward(exchange: Exchange, destination: Destination, url: URL): Promise<void> {
      const { request, response } = exchange;
      let outgoing: ClientRequest | undefined;
      try {
        outgoing = await begin(exchange, destination, url);
        const answer = await answerTo(request, outgoing);
        const status = answer.statusCode ?? 502;
        response.writeHead(status, endToEnd(answer.headers)).flushHeaders();
        const mayQuoteRequest = status >= 400 || request.method === "TRACE";
        const chunks = mayQuoteRequest ? createRedactor(proxySecrets(), "error", asterisks).stream(answer) : answer;
        for await (const chunk of chunks) await write(exchange, chunk);
        response.end();
      } catch (error) {
        throw unreachable(formatDestination(destination), error);
      } finally {
        outgoing?.destroy();
        request.unpipe().resume();
      }
    },
  };
}

async function connectTo({ host, port }: Destination, addresses: string[], signal: AbortSignal): Promise<Socket> {
  const checked = addresses.map((address) => ({ address, family: isIP(address) }));
  const socket = connect({
    host,
    port,
    // A second look-up could give other addresses than those that were checked.
    lookup: (_host, _options, done) => process.nextTick(done, null, checked),
    autoSelectFamily: true,
    allowHalfOpen: true,
    keepAlive: true,
    noDelay: true,
    timeout: CONNECT_TIMEOUT_MS,
  });
  socket.on("timeout", () => socket.destroy(timedOut()));
  // Whoever uses the socket hears of its faults. One that comes between two users must not end the daemon.
  socket.on("error", () => {});
  try {
    await once(socket, "connect", { signal });
    return socket.setTimeout(0);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** Passes a request's body on, and resolves when the answer begins. */
export function answerTo(request: IncomingMessage, outgoing: ClientRequest): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    request.pipe(outgoing.once("response", resolve).on("error", reject).once("close", reject));
  });
}

export function unreachable(server: string, error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  return new Refusal(502, `${server} could not be reached (${codeOf(error)}).`);
}

export function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const named = headers.connection?.toLowerCase().split(/\s*,\s*/) ?? [];
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name) && !named.includes(name)),
  );
}

/** Says where the body ends. A server would read a body without this as a second request, which nothing has checked. */
export function framing(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  if (headers["transfer-encoding"]) return { "transfer-encoding": "chunked" };
  return headers["content-length"] ? { "content-length": headers["content-length"] } : {};
}
