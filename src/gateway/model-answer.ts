import type { IncomingMessage } from "node:http";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { z } from "zod";
import { jsonOrNothing } from "../core/parse.ts";
import { readAtMost } from "../core/read.ts";
import { type Exchange, write } from "./exchange.ts";
import { LIMITS } from "./limits.ts";
import type { Meter } from "./meter.ts";
import { createRedactor } from "./redactor.ts";
import { codeOf, Refusal } from "./refusal.ts";
import { decoded, pickHeaders } from "./upstream.ts";

const ANSWER_HEADERS = /^(content-type|request-id|retry-after(-ms)?|x-should-retry|anthropic-ratelimit-.*)$/;

/** The CLI acts on these at once, without waiting for the stream to close. */
const LAST_EVENTS = ["message_stop", "error"];

const ApiError = z.object({ error: z.object({ message: z.string() }) });

interface Relay {
  exchange: Exchange;
  answer: IncomingMessage;
  secret: string;
  meter: Meter;
  /** Told the server's own words for an error. */
  onError(message?: string): void;
  /** Awaited before the end of the answer is passed on. It may be called again. */
  book(): Promise<void>;
}

/** Passes the model's answer on, metered and without the credential. */
export async function relayAnswer(relay: Relay): Promise<void> {
  const { statusCode = 502, headers } = relay.answer;
  if (statusCode >= 300 && statusCode < 400) {
    throw new Refusal(502, "The model's server answered with a redirect. Store the URL that it redirects to.");
  }
  const streamed = statusCode < 300 && /^text\/event-stream/i.test(headers["content-type"] ?? "");
  await (streamed ? relayEvents(relay, statusCode) : relayWhole(relay, statusCode));
}

async function relayWhole({ exchange, answer, secret, meter, onError, book }: Relay, status: number): Promise<void> {
  const bytes = await readAtMost(decoded(answer), LIMITS.bodyBytes).catch((error) => {
    throw new Refusal(502, `The model's server broke off its answer (${codeOf(error)}). Try again.`);
  });
  if (!bytes) throw new Refusal(502, "The server's answer is too large. Ask for less at a time.");
  const body = bytes.toString();
  const failed = status >= 400 || meter.read(body) === "error";
  const redact = createRedactor([secret], failed ? "error" : "answer").text;
  if (failed) onError(errorIn(redact(body)));
  await book();
  exchange.response.writeHead(status, pickHeaders(answer.headers, ANSWER_HEADERS, redact)).end(redact(body));
}

/** Works event by event, which delays nothing: a client can use no part of an event before its end. */
async function relayEvents({ exchange, answer, secret, meter, onError, book }: Relay, status: number): Promise<void> {
  const redact = createRedactor([secret], "answer").text;
  const redactError = createRedactor([secret], "error").text;
  const chunks = decoded(answer).setEncoding("utf8");
  exchange.response.writeHead(status, pickHeaders(answer.headers, ANSWER_HEADERS, redact)).flushHeaders();

  const arrived: { text: string; last: boolean }[] = [];
  const parser = createParser({
    maxBufferSize: LIMITS.bodyBytes,
    onEvent(event) {
      const type = meter.read(event.data) || (event.event ?? "");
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
