import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { messageOf } from "../core/errors.ts";
import type { BearerToken, RemoteServer, ServerFault } from "../core/ports/gateway.ts";
import { clip } from "../core/text.ts";
import { proxySecrets } from "../network/tunnel.ts";
import { Refusal } from "./exchange.ts";
import { createRedactor } from "./redactor.ts";
import { withOwnEndpoint } from "./sse-endpoint.ts";
import { decoded, pickHeaders, type Upstream } from "./upstream.ts";

export const REQUEST_HEADERS = /^(accept|content-type|user-agent|last-event-id|mcp-.*)$/;
const ANSWER_HEADERS = /^(allow|cache-control|content-type|retry-after|mcp-.*)$/;
const SECRET_HEADERS = /auth|cookie|key|pass|secret|token/i;

/** The redirects after which the same request is sent again. */
const REDIRECTS = [301, 302, 307, 308];
const MAX_REDIRECTS = 3;

/** The answers to a first POST after which a client tries the older transport. */
export const MAY_BE_SSE = [400, 404, 405];

interface Call {
  method: string | undefined;
  /** Of the caller's URL. It says nothing but which session of an SSE-only server a message is for. */
  query: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
  signal: AbortSignal;
}

interface RelayDeps {
  name: string;
  server: RemoteServer;
  upstream: Upstream;
  /** Called after each call, with undefined if it went well. */
  onFault(fault: ServerFault | undefined): void;
}

export const subjectOf = (name: string) => `The MCP server "${name}"`;

/** Sends a request, and follows redirects for as long as they stay at the origin that its credentials are for. */
export async function sendWithinOrigin(upstream: Upstream, request: Parameters<Upstream["send"]>[0]) {
  let url = new URL(request.url);
  for (let redirects = 0; ; redirects++) {
    const answer = await upstream.send({ ...request, url: url.href });
    const { location } = answer.headers;
    const next = location && REDIRECTS.includes(answer.statusCode ?? 0) ? URL.parse(location, url.href) : null;
    if (next?.origin !== url.origin || redirects === MAX_REDIRECTS) return { answer, url };
    answer.destroy();
    url = next;
  }
}

/** Passes calls on to one remote MCP server. It adds the credentials, and masks them in whatever comes back. */
export function createRelay({ name, server, upstream, onFault }: RelayDeps) {
  const subject = subjectOf(name);
  // All calls share these, since an SSE-only server answers on a stream that was opened with an earlier token.
  const redactors = {
    answer: createRedactor(secretsIn(server.headers), "answer"),
    error: createRedactor([...secretsIn(server.headers), ...proxySecrets()], "error"),
  };
  /** Where an SSE-only server takes the messages of each open stream, by the query that the caller has for it. */
  const endpoints = new Map<string, string>();
  let sessions = 0;

  function urlFor({ query }: Call): string {
    if (!query.startsWith("?session=")) return server.url;
    const endpoint = endpoints.get(query);
    if (!endpoint) throw new Refusal(404, `${subject} has closed this connection. The next turn opens a new one.`);
    return endpoint;
  }

  async function send(call: Call, token: BearerToken | undefined) {
    if (token) for (const redactor of Object.values(redactors)) redactor.add(token.value);
    // Node sets headers in order and in any letter case, so the later ones win.
    const headers = {
      ...pickHeaders(call.headers, REQUEST_HEADERS),
      ...server.headers,
      ...(token && { authorization: `Bearer ${token.value}` }),
    };
    return { token, ...(await sendWithinOrigin(upstream, { ...call, subject, url: urlFor(call), headers })) };
  }

  async function sendWithToken(call: Call) {
    const noToken = (error: unknown) => Promise.reject(new Refusal(502, `${subject} ${messageOf(error)}`));
    const first = await send(call, await server.bearer?.token().catch(noToken));
    if (first.answer.statusCode !== 401 || !first.token) return first;
    // Its issuer may have revoked the token or changed its key.
    first.answer.destroy();
    const renewed = await first.token.renew().catch(noToken);
    return renewed ? send(call, renewed) : first;
  }

  async function refuseUnusable({ answer, token, url }: Awaited<ReturnType<typeof send>>): Promise<void> {
    const { statusCode: status = 502, headers } = answer;
    await token?.onAnswer?.(status, headers["www-authenticate"]);
    // On either status the CLI starts OAuth, with or without a WWW-Authenticate header.
    if (status === 401 || status === 403) {
      const explained = server.bearer?.explain(status, headers["www-authenticate"], token);
      throw new Refusal(502, `${subject} ${explained ?? `refused Tandem's credential (${status}).`}`);
    }
    if (status < 300 || status >= 400) return;
    const target = URL.parse(headers.location ?? "", url.href);
    if (!target || target.origin === url.origin)
      throw new Refusal(502, `${subject} answers with redirects that lead nowhere. Check its address.`);
    const named = clip(redactors.error.text(target.origin + target.pathname), 200);
    throw new Refusal(
      502,
      `${subject} redirects to another site, ${named}, which gets none of its credentials. If you trust that site, make it the server's address.`,
    );
  }

  /** An SSE-only server begins its stream with the URL for messages. The caller gets one that leads here instead. */
  async function* asSession(chunks: AsyncIterable<Buffer>, url: URL, { signal }: Call) {
    const query = `?session=${++sessions}`;
    let cause = `${subject} has closed its connection.`;
    let isSession = false;
    try {
      yield* withOwnEndpoint(chunks, (named) => {
        isSession = true;
        const endpoint = URL.parse(named, url.href);
        if (endpoint?.origin !== url.origin) {
          cause = `${subject} wants its messages sent to another site, which gets none of its credentials.`;
          throw new Refusal(502, cause);
        }
        endpoints.set(query, endpoint.href);
        return query;
      });
    } finally {
      endpoints.delete(query);
      if (isSession && !signal.aborted) onFault({ cause, isSessionLost: true });
    }
  }

  async function relay(call: Call) {
    const sent = await sendWithToken(call);
    const { answer, url } = sent;
    using open = new DisposableStack();
    open.defer(() => void answer.destroy());
    await refuseUnusable(sent);
    const status = answer.statusCode ?? 502;
    // A refused GET or DELETE is no fault: a server need not offer a stream, or let a session be ended.
    if (status < 400 || call.method === "POST") onFault(status < 400 ? undefined : { cause: describe(answer) });
    const redactor = redactors[status < 400 ? "answer" : "error"];
    const chunks = call.method === "GET" && status === 200 ? asSession(decoded(answer), url, call) : decoded(answer);
    const headers = pickHeaders(answer.headers, ANSWER_HEADERS, redactor.text);
    return Object.assign(open.move(), { status, headers, chunks: redactor.stream(chunks) });
  }

  function describe({ statusCode: status = 502 }: IncomingMessage): string {
    if (status >= 500) return `${subject} has a fault of its own (${status}).`;
    if (status === 429) return `${subject} has had too many requests (429).`;
    return `${subject} answered with ${status}. Check its address, which often ends in /mcp or /sse.`;
  }

  /** Gives the answer, which the caller disposes of. Throws a refusal that names the cause. */
  return (call: Call) =>
    relay(call).catch((error) => {
      if (error instanceof Refusal && !call.signal.aborted) onFault({ cause: error.message });
      throw error;
    });
}

/** The credentials among stored headers, without a scheme such as `Bearer`. */
function secretsIn(headers: Record<string, string>): string[] {
  return Object.entries(headers).flatMap(([name, value]) =>
    SECRET_HEADERS.test(name) ? value.replace(/^\w+ +/, "") : [],
  );
}
