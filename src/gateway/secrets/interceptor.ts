import { once } from "node:events";
import { Agent, request as httpRequest, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { finished } from "node:stream/promises";
import { createSecureContext, type SecureContext, TLSSocket } from "node:tls";
import { without } from "../../core/headers.ts";
import { type HostSecret, isOnHosts, isSameServer } from "../../core/host-secret.ts";
import { startTls } from "../../network/tunnel.ts";
import { type Destination, formatDestination } from "../egress.ts";
import { codeOf, type Exchange, Refusal, write } from "../exchange.ts";
import { answerTo, endToEnd, framing, type HttpProxy, type Tunnel, unreachable } from "../proxy.ts";
import { asterisks, createRedactor } from "../redactor.ts";
import { decoded } from "../upstream.ts";
import type { Certificates } from "./certificates.ts";
import { limitToRepository, readPush, rejectionOf } from "./git-limits.ts";
import { swapPlaceholders } from "./swap.ts";

/** The first byte of every TLS connection. */
const TLS_HANDSHAKE = 0x16;
/** Less than most servers keep an idle connection, so that no request meets one that is just closing. */
const IDLE_MS = 4000;

/** A sandbox's secrets that have hosts, and the means to open its connections to those. */
export interface Interception extends Certificates {
  secrets: HostSecret[];
}

/** The way to one of those hosts. Its requests go one at a time, over a connection that stays open. */
export interface Link extends Disposable {
  origin: URL;
  agent: Agent;
}

/** Stands between a sandbox and the hosts of its secrets: it swaps the values in, and masks them in answers. */
export function createInterceptor({ secrets, authority, verifier }: Interception, proxy: HttpProxy) {
  const redactor = createRedactor(
    secrets.map(({ value }) => value),
    "any",
    asterisks,
  );

  function link(destination: Destination, protocol: "http:" | "https:", signal: AbortSignal): Link {
    const agent = new Agent({ keepAlive: true, maxSockets: 1, timeout: IDLE_MS });
    agent.createConnection = ({ host }, done) => {
      proxy
        .dial(destination, signal)
        .then((socket) => (protocol === "https:" ? secure(socket, host ?? destination.host, signal) : socket))
        .then(
          (socket) => done?.(null, socket),
          (error) => done?.(error, undefined as never),
        );
      return undefined;
    };
    return { origin: originOf(destination, protocol), agent, [Symbol.dispose]: () => agent.destroy() };
  }

  function secure(socket: Socket, host: string, signal: AbortSignal): Promise<Socket> {
    return startTls(socket, host, signal, { secureContext: verifier, rejectUnauthorized: true }).catch((error) => {
      if (!error.hasBadCertificate) throw error;
      throw new Refusal(
        502,
        `The certificate of ${host} is not valid here (${codeOf(error)}), so nothing was sent. If it is from a private authority, start Tandem with that in NODE_EXTRA_CA_CERTS.`,
      );
    });
  }

  async function relay(exchange: Exchange, { agent }: Link, url: URL): Promise<void> {
    const { request, response, signal } = exchange;
    const { method } = request;
    if (/websocket/i.test(request.headers.upgrade ?? "")) {
      throw new Refusal(403, `${url.host} has a secret, which Tandem cannot mask in a WebSocket. Use plain requests.`);
    }
    const forHost = secrets.filter((secret) => isOnHosts(secret, url));
    let { headers, used } = swapPlaceholders(forHost, url, endToEnd(request.headers));

    const limited = used.filter(({ repository }) => repository);
    const [git] = limited.map((secret) => limitToRepository(secret, { method, url, headers }));
    const push = git?.isPush ? await readPush(request) : undefined;
    const rejection = push && rejectionOf(limited, push);
    if (rejection) {
      // Git reads no answer until it has sent its pack.
      await finished(request.resume(), { signal });
      return void response.writeHead(200, { "content-type": "application/x-git-receive-pack-result" }).end(rejection);
    }

    headers = { ...(git?.headers ?? headers), ...framing(request.headers), host: url.host };
    // Answers are unpacked in order to be searched, so only what can be unpacked is asked for.
    headers["accept-encoding"] = /\bgzip\b/.test(`${headers["accept-encoding"]}`) ? "gzip" : "identity";
    // An answer that quotes the secret could be fetched in pieces, each too short to be masked.
    if (used.length > 0) headers = without(headers, /^(range|if-range|request-range)$/);
    const host = url.hostname.replace(/^\[|[\].]$/g, "");
    const outgoing = httpRequest({ agent, host, method, path: url.pathname + url.search, headers, signal });
    try {
      if (push) outgoing.write(push.start);
      await passOn(exchange, await answerTo(request, outgoing), used.length > 0);
    } finally {
      // Only a connection that has carried a whole request and a whole answer serves the next.
      if (!outgoing.writableFinished || !response.writableEnded) outgoing.destroy();
    }
  }

  async function passOn(exchange: Exchange, answer: IncomingMessage, hadSecret: boolean): Promise<void> {
    const { request, response } = exchange;
    const status = answer.statusCode ?? 502;
    if (!/^(chunked)?$/i.test(answer.headers["transfer-encoding"] ?? "")) {
      throw new Refusal(502, "The server's answer has an unknown Transfer-Encoding. Turn its compression off.");
    }
    const isEmpty = request.method === "HEAD" || status === 204 || status === 304;
    const body = isEmpty ? answer : decoded(answer);
    let headers = endToEnd(answer.headers);
    if (body !== answer) headers = without(headers, /^content-(encoding|length)$/);
    // A session that was opened with the secret would do all that the secret does, and from anywhere.
    if (hadSecret) headers = without(headers, /^set-cookie$/);
    const masked = Object.entries(headers).flatMap(([name, values = []]) =>
      [values].flat().flatMap((value) => [redactor.text(name), redactor.text(value)]),
    );
    response.writeHead(status, masked).flushHeaders();
    for await (const chunk of redactor.stream(body)) await write(exchange, chunk);
    response.end();
  }

  /** Serves a request for the link's host, whatever other the request itself names. */
  async function serve(exchange: Exchange, through: Link, target: string): Promise<void> {
    const { request, response } = exchange;
    const { origin } = through;
    try {
      // `localhost` arrives as its address, and the server's certificate is for the name.
      const named = URL.parse(`${origin.protocol}//${request.headers.host}`);
      const url =
        target.startsWith("/") && URL.parse((named && isSameServer(named, origin) ? named : origin).origin + target);
      if (!url) throw new Refusal(400, "Inside a tunnel, a request names a path, such as /index.html.");
      await relay(exchange, through, url);
    } catch (error) {
      if (response.headersSent) return void response.destroy();
      const { status, message } = error instanceof Refusal ? error : unreachable(origin.host, error);
      // Git shows plain text, gh a JSON `message`, and npm an `error`.
      const isJson = /json/.test(`${request.headers.accept} ${request.headers["content-type"]}`);
      response
        .writeHead(status, { "content-type": isJson ? "application/json" : "text/plain; charset=utf-8" })
        .end(isJson ? JSON.stringify({ message, error: message }) : `${message}\n`);
    } finally {
      request.unpipe().resume();
    }
  }

  return {
    /** Whether this is the host of a secret. No other connection is opened. */
    covers: (destination: Destination) => secrets.some((secret) => isOnHosts(secret, originOf(destination, "https:"))),

    serve,

    /** Serves a plain HTTP request for an absolute URL. */
    async forward(exchange: Exchange, destination: Destination, url: URL): Promise<void> {
      using through = link(destination, "http:", exchange.signal);
      await serve(exchange, through, url.pathname + url.search);
    },

    /** Serves a tunnel as if the gateway were the host, and hands `accept` the connection from which to read requests. */
    async tunnel({ client, destination, signal, greeting }: Tunnel, accept: (inner: Duplex, link: Link) => void) {
      await proxy.admit(destination, signal);
      const names = destination.host === "127.0.0.1" ? ["localhost", destination.host] : [destination.host];
      const secureContext = createSecureContext(await authority.issue(names));
      client.write(greeting);
      const first = await firstByte(client, signal);
      if (first === undefined || signal.aborted) return void client.destroy();
      const isSecure = first === TLS_HANDSHAKE;
      using through = link(destination, isSecure ? "https:" : "http:", signal);
      accept(isSecure ? answerTls(client, secureContext) : client, through);
      await once(signal, "abort");
    },
  };
}

function answerTls(client: Duplex, secureContext: SecureContext): TLSSocket {
  const inner = new TLSSocket(client, { isServer: true, secureContext, ALPNProtocols: ["http/1.1"] });
  // A client that ends in mid-handshake would leave the connection half open for good.
  const abandon = () => inner.destroy();
  client.once("end", abandon);
  return inner.once("end", abandon).once("secure", () => inner.off("end", abandon));
}

/** Looks at the first byte that a client sends, and leaves it unread. */
async function firstByte(client: Duplex, signal: AbortSignal): Promise<number | undefined> {
  await once(client, "readable", { signal }).catch(() => {});
  const chunk: Buffer | null = client.read();
  if (chunk) client.unshift(chunk);
  return chunk?.[0];
}

const originOf = (destination: Destination, protocol: string) =>
  new URL(`${protocol}//${formatDestination(destination)}`);
