import { isUtf8 } from "node:buffer";
import { MIMEType } from "node:util";
import { z } from "zod";
import { jsonOrNothing } from "../../core/parse.ts";
import { type Channel, type ChannelHost, NO_CHAT } from "../../core/ports/channel.ts";
import { oneLine } from "../../core/text.ts";
import type { HookConfig } from "./config.ts";
import { verify } from "./signatures.ts";

const MOST_PER_MINUTE = 60;
const PROMPT = "A webhook has delivered this. Say what in it needs my attention.";
const NO_EVENT = `It names no event, and the channel takes only some. Send JSON with a "type", or remove the channel's "events".`;

/** The body is in base64. */
type Item = { id: string; event?: string; body: string };

const name = z.string().optional().catch(undefined);
const Named = z.object({ type: name, action: name }).catch({});

export function openHook(
  { secret, events = [], prompt = PROMPT, deliverTo }: HookConfig,
  host: ChannelHost,
): Channel<Item> {
  let takenAt: number[] = [];

  /** The seconds until there is room for another delivery. Without a wait, this one takes that room. */
  function secondsToWait(): number {
    const now = performance.now();
    takenAt = takenAt.filter((at) => at > now - 60_000);
    const oldest = takenAt.at(-MOST_PER_MINUTE);
    if (oldest !== undefined) return Math.ceil((oldest + 60_000 - now) / 1000);
    takenAt.push(now);
    return 0;
  }

  async function refuse(event: string | undefined, reason: string, init: ResponseInit) {
    await host.noteRefusal(summaryOf(event), reason);
    const body = init.status === 429 ? { error: reason, code: "limit_reached" } : { ok: true, ignored: reason };
    return { items: [], answer: Response.json(body, init) };
  }

  return {
    async receive({ headers, body }) {
      const payload = payloadOf(headers, body);
      const id = verify(secret, headers, { body, payload });
      const content = asUtf8(headers, payload);
      const event = eventOf(headers, content);
      if (event === "ping") return refuse(event, "A ping only tests the hook, which works.", { status: 200 });
      if (events.length > 0 && !events.some((listed) => `${event}.`.startsWith(`${listed}.`)))
        return refuse(event, event ? "It is not among the channel's events." : NO_EVENT, { status: 200 });
      const wait = secondsToWait();
      if (wait > 0) {
        const reason = `The hook takes ${MOST_PER_MINUTE} deliveries a minute. Send it again in ${wait} s.`;
        return refuse(event, reason, { status: 429, headers: { "retry-after": String(wait) } });
      }
      const items = [{ chat: NO_CHAT, item: { id, event, body: content.toString("base64") } }];
      return { items, answer: Response.json({ ok: true }, { status: 202 }) };
    },

    async readEvent({ id, event, body }) {
      const bytes = Buffer.from(body, "base64");
      const isText = isUtf8(bytes) && !bytes.includes(0);
      const text = isText ? new TextDecoder().decode(bytes) : "The body is not text. It is in body.bin.";
      return {
        ...{ sourceId: id, summary: summaryOf(event), prompt, deliverTo },
        data: event ? `Event: ${event}\n\n${text}` : text,
        files: isText ? [] : [{ name: "body.bin", mimeType: "application/octet-stream", bytes }],
      };
    },
  };
}

const summaryOf = (event?: string) => (event ? `The event ${event}` : "A delivery");

/** Unless its owner chooses JSON, a forge sends that as the field `payload` of a form. */
function payloadOf(headers: Headers, body: Buffer): Buffer {
  const isForm = headers.get("content-type")?.includes("urlencoded") && body.toString("latin1", 0, 8) === "payload=";
  return isForm && headers.has("x-github-event")
    ? Buffer.from(new URLSearchParams(body.toString()).get("payload") ?? "")
    : body;
}

/** Converts a body from the charset that its sender names. One that is UTF-8 already, or does not fit that name, stays. */
function asUtf8(headers: Headers, body: Buffer): Buffer {
  if (isUtf8(body) && !body.includes(0)) return body;
  try {
    const charset = new MIMEType(headers.get("content-type") ?? "").params.get("charset") ?? undefined;
    const text = new TextDecoder(charset, { fatal: true }).decode(body);
    // U+FFFE is the byte order mark, read the wrong way round.
    return /[\0\uFFFE]/.test(text) ? body : Buffer.from(text);
  } catch {
    return body;
  }
}

/** A forge's event with its action, as in `issues.opened`, or else the body's `type`. */
function eventOf(headers: Headers, body: Buffer): string | undefined {
  const { type, action } = Named.parse(jsonOrNothing(new TextDecoder().decode(body)));
  const ofForge = headers.get("x-github-event") ?? headers.get("x-gitea-event");
  return oneLine((ofForge ? [ofForge, action].filter(Boolean).join(".") : type) ?? "", 100) || undefined;
}
