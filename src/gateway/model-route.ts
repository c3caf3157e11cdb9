import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { z } from "zod";
import type { Confinement } from "../core/agent.ts";
import { readAtMost } from "../core/files.ts";
import { jsonOrNothing } from "../core/parse.ts";
import type { Credential, GatewayServices, ModelReceipt } from "../core/ports/gateway.ts";
import { proxySecrets } from "../network/tunnel.ts";
import { codeOf, type Exchange, LIMITS, Refusal, write } from "./exchange.ts";
import { findRemoteFetch, parseModelRequest } from "./model-request.ts";
import { createRedactor } from "./redactor.ts";
import { retryAt } from "./retry-at.ts";
import { createTokenCounter, type TokenCounter } from "./token-counter.ts";
import { decoded, pickHeaders, type Upstream } from "./upstream.ts";

const MESSAGES_PATH = "/v1/messages";
export const MODEL_PATHS = [MESSAGES_PATH, `${MESSAGES_PATH}/count_tokens`];

const REQUEST_HEADERS =
  /^(accept|user-agent|anthropic-(version|dangerous-direct-browser-access)|x-(app|client-request-id|stainless-.*|claude-code-.*))$/;
const BINDING_LIMIT = "anthropic-ratelimit-unified-representative-claim";
const OAUTH_BETA = "oauth-2025-04-20";

/** The API's own limit on a call that is not streamed, during which it says nothing. */
const MAX_SILENCE_MS = 10 * 60_000;

const ANSWER_HEADERS = /^(content-type|request-id|retry-after(-ms)?|x-should-retry|anthropic-ratelimit-.*)$/;

/** The CLI acts on these at once, without waiting for the stream to close. */
const LAST_EVENTS = ["message_stop", "error"];

interface ModelRouteDeps {
  services: Pick<GatewayServices, "admit">;
  network: Confinement["network"];
  upstream: Upstream;
}

/**
 * Serves the model's routes. The promise that a call gives is pending until its receipt is booked.
 *
 * It refuses with 402 and 409, which the CLI reports at once and as they are. The CLI answers a 400 or 422 with
 * eleven more tries, and takes a 403 for a dead credential.
 */
export function createModelRoute({ services, network, upstream }: ModelRouteDeps) {
  async function read(exchange: Exchange, generates: boolean) {
    const { call, fields, body } = await parseModelRequest(await exchange.readBody(), generates);
    const remote = network === "restricted" ? findRemoteFetch(fields) : undefined;
    if (remote === undefined) return { call, body };
    throw new Refusal(
      409,
      `This agent's network is restricted, so its model requests may not use ${remote}. Do without it, or ask the owner to set "network: open".`,
    );
  }

  return async (exchange: Exchange, path: string, query: string): Promise<void> => {
    const { request, signal } = exchange;
    const generates = path === MESSAGES_PATH;
    const { call, body } = await read(exchange, generates);
    const admission = await services.admit(call, signal);
    if ("refused" in admission) throw new Refusal(402, admission.refused);

    const { credential } = admission;
    const counter = createTokenCounter(body);
    let sent = false;
    let answer: IncomingMessage | undefined;
    let error: string | undefined;
    let booked: Promise<void> | undefined;

    function receipt(): ModelReceipt {
      const status = answer?.statusCode;
      // A server that has the request is at work on it, even if the caller leaves before the answer begins.
      const spent = generates && (status === undefined ? sent && signal.aborted : status < 300);
      return {
        status,
        retryAt: answer && retryAt(status ?? 0, answer.headers, Date.now()),
        error,
        limit: status === 429 ? answer?.headers[BINDING_LIMIT]?.toString() : undefined,
        usage: spent ? counter.usage() : undefined,
      };
    }
    const book = () => (booked ??= Promise.try(() => admission.book(receipt())));

    try {
      signal.throwIfAborted();
      answer = await upstream.send({
        subject: "The model's server",
        url: `${credential.url.replace(/\/+$/, "")}${path}${query}`,
        method: "POST",
        headers: upstreamHeaders(request.headers, credential),
        body,
        signal,
        silenceMs: MAX_SILENCE_MS,
        onSent() {
          sent = true;
        },
      });
      await relayAnswer({
        exchange,
        answer,
        secret: credential.secret,
        counter,
        book,
        onError: (said) => (error = said),
      });
    } finally {
      answer?.destroy();
      await book();
    }
  };
}

function upstreamHeaders(headers: IncomingHttpHeaders, { kind, secret }: Credential): Record<string, string> {
  const asked = String(headers["anthropic-beta"] ?? "").match(/[^\s,]+/g) ?? [];
  const betas = new Set(asked);
  if (kind === "oauth-token") betas.add(OAUTH_BETA);
  else betas.delete(OAUTH_BETA);
  return {
    ...pickHeaders(headers, REQUEST_HEADERS),
    ...(betas.size > 0 && { "anthropic-beta": [...betas].join(",") }),
    ...(kind === "oauth-token" ? { authorization: `Bearer ${secret}` } : { "x-api-key": secret }),
    "content-type": "application/json",
  };
}

const ApiError = z.object({ error: z.object({ message: z.string() }) });

interface Relay {
  exchange: Exchange;
  answer: IncomingMessage;
  secret: string;
  counter: TokenCounter;
  /** Told the server's own words for an error. */
  onError(message?: string): void;
  /** Awaited before the end of the answer is passed on. It may be called again. */
  book(): Promise<void>;
}

/** Passes the model's answer on, metered and without the credential. */
async function relayAnswer(relay: Relay): Promise<void> {
  const { statusCode = 502, headers } = relay.answer;
  if (statusCode >= 300 && statusCode < 400) {
    throw new Refusal(502, "The model's server answered with a redirect. Store the URL that it redirects to.");
  }
  const streamed = statusCode < 300 && /^text\/event-stream/i.test(headers["content-type"] ?? "");
  await (streamed ? relayEvents(relay, statusCode) : relayWhole(relay, statusCode));
}

async function relayWhole({ exchange, answer, secret, counter, onError, book }: Relay, status: number): Promise<void> {
  const bytes = await readAtMost(decoded(answer), LIMITS.bodyBytes).catch((error) => {
    throw new Refusal(502, `The model's server broke off its answer (${codeOf(error)}). Try again.`);
  });
  if (!bytes) throw new Refusal(502, "The server's answer is too large. Ask for less at a time.");
  const body = bytes.toString();
  const failed = status >= 400 || counter.read(body) === "error";
  const redact = (failed ? createRedactor([secret, ...proxySecrets()], "error") : createRedactor([secret], "answer"))
    .text;
  if (failed) onError(errorIn(redact(body)));
  await book();
  exchange.response.writeHead(status, pickHeaders(answer.headers, ANSWER_HEADERS, redact)).end(redact(body));
}

/** Works event by event, which delays nothing: a client can use no part of an event before its end. */
async function relayEvents({ exchange, answer, secret, counter, onError, book }: Relay, status: number): Promise<void> {
  const redact = createRedactor([secret], "answer").text;
  const redactError = createRedactor([secret], "error").text;
  const chunks = decoded(answer).setEncoding("utf8");
  exchange.response.writeHead(status, pickHeaders(answer.headers, ANSWER_HEADERS, redact)).flushHeaders();

  const arrived: { text: string; last: boolean }[] = [];
  const parser = createParser({
    maxBufferSize: LIMITS.bodyBytes,
    onEvent(event) {
      const type = counter.read(event.data) || (event.event ?? "");
      if (type === "error") onError(errorIn(redactError(event.data)));
      arrived.push({
        text: (type === "error" ? redactError : redact)(format(event)),
        last: LAST_EVENTS.includes(type),
      });
    },
    // Some servers keep a slow answer alive with comments.
    onComment: () => arrived.push({ text: ":\n\n", last: false }),
  });
  for await (const chunk of chunks) {
    parser.feed(chunk);
    for (const { text, last } of arrived.splice(0)) {
      if (last) await book();
      await write(exchange, text);
    }
  }
  await book();
  exchange.response.end();
}

/** Undefined if the body is not an error of the API's, as from a proxy on the way. */
const errorIn = (body: string) => ApiError.safeParse(jsonOrNothing(body)).data?.error.message;

function format({ event, data }: EventSourceMessage): string {
  return `${event ? `event: ${event}\n` : ""}data: ${data.replaceAll("\n", "\ndata: ")}\n\n`;
}
