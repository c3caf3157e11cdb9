import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Credential, GatewayServices, ModelReceipt } from "../core/ports/gateway.ts";
import type { Confinement } from "../core/reach.ts";
import type { Exchange } from "./exchange.ts";
import { createMeter } from "./meter.ts";
import { relayAnswer } from "./model-answer.ts";
import { parseModelRequest } from "./model-request.ts";
import { Refusal } from "./refusal.ts";
import { findRemoteFetch } from "./remote-fetch.ts";
import { retryAt } from "./retry-at.ts";
import { pickHeaders, type Upstream } from "./upstream.ts";

const MESSAGES_PATH = "/v1/messages";
export const MODEL_PATHS = [MESSAGES_PATH, `${MESSAGES_PATH}/count_tokens`];

const REQUEST_HEADERS =
  /^(accept|user-agent|anthropic-(version|dangerous-direct-browser-access)|x-(app|client-request-id|stainless-.*|claude-code-.*))$/;
const BINDING_LIMIT = "anthropic-ratelimit-unified-representative-claim";
const OAUTH_BETA = "oauth-2025-04-20";

/** The API's own limit on a call that is not streamed, during which it says nothing. */
const MAX_SILENCE_MS = 10 * 60_000;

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
    const { call, fields, body } = parseModelRequest(await exchange.readBody(), generates);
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
    const meter = createMeter(body);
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
        usage: spent ? meter.usage() : undefined,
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
        meter,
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
