import type { InlineKeyboardMarkup, MessageEntity, ResponseParameters } from "grammy/types";

/** An answer with `ok: false`. */
export class Refusal extends Error {
  code: number;
  parameters?: ResponseParameters;

  constructor(code: number, description: string, parameters?: ResponseParameters) {
    super(description);
    this.code = code;
    this.parameters = parameters;
  }
}

/** A refusal that only a faulty client can earn. Tests fail on any. */
export class Violation extends Refusal {
  constructor(description: string, code = 400, parameters?: ResponseParameters) {
    super(code, `${code === 400 ? "Bad Request: " : ""}${description}`, parameters);
  }
}

const STYLES = ["bold", "italic", "underline", "strikethrough", "spoiler"];
const CODE = ["code", "pre"];
const QUOTES = ["blockquote", "expandable_blockquote"];

/** Throws unless Telegram would show this text and these entities exactly as they are. */
export function checkText(text: unknown, entities: MessageEntity[] = [], limit = 4096): void {
  if (typeof text !== "string" || text.trim() === "") throw new Violation("message text is empty");
  if (!text.isWellFormed()) throw new Violation("text must be encoded in UTF-8");
  if ([...text].length > limit) throw new Violation("message is too long");
  if (entities.length > 100) throw new Violation("entities past the first 100 are ignored");
  for (const entity of entities) {
    const { type, offset, length } = entity;
    const bad = (why: string) => new Violation(`can't parse entities: ${type} at ${offset} ${why}`);
    if (![...STYLES, ...CODE, ...QUOTES, "text_link"].includes(type)) throw bad("is of an unknown type");
    if (!(Number.isInteger(offset + length) && offset >= 0 && length > 0 && offset + length <= text.length))
      throw bad("is out of range");
    if (!text.slice(offset, offset + length).isWellFormed()) throw bad("cuts a character in two");
    if (entity.type === "text_link" && !URL.canParse(entity.url)) throw bad("has a wrong URL");
    for (const other of entities) {
      const overlaps = other !== entity && other.offset < offset + length && offset < other.offset + other.length;
      if (!overlaps) continue;
      if (!contains(entity, other) && !contains(other, entity)) throw bad("overlaps another in part");
      if (other.type === type) throw bad("is nested in its own kind");
      if (QUOTES.includes(type) && QUOTES.includes(other.type)) throw bad("shares its text with another quote");
      if (QUOTES.includes(type) && !STYLES.includes(other.type) && !contains(entity, other))
        throw bad("is inside code or a link");
      if (CODE.includes(type) && !QUOTES.includes(other.type)) throw bad("shares its text with a style");
    }
  }
}

const contains = (outer: MessageEntity, inner: MessageEntity) =>
  outer.offset <= inner.offset && inner.offset + inner.length <= outer.offset + outer.length;

/** The commands that a client would make tappable. */
export function tappableCommands({ text = "", entities = [] }: { text?: string; entities?: MessageEntity[] }) {
  const shields = entities.filter(({ type }) => [...CODE, "text_link"].includes(type));
  return [...text.matchAll(/(?<![\p{L}\p{N}_/<>])\/\w{1,64}(?![\p{L}\p{N}_/<>])/gu)]
    .filter(
      ({ index, 0: command }) =>
        !shields.some(({ offset, length }) => offset < index + command.length && index < offset + length),
    )
    .map(([command]) => command);
}

export function checkKeyboard(markup?: InlineKeyboardMarkup): void {
  for (const button of markup?.inline_keyboard.flat() ?? []) {
    const bytes = "callback_data" in button ? Buffer.byteLength(button.callback_data) : 0;
    if (bytes < 1 || bytes > 64 || !button.text) throw new Violation("BUTTON_DATA_INVALID");
  }
}

export function checkUpload(kind: string, file: unknown): void {
  if (!(file instanceof File)) throw new Violation(`there is no ${kind} in the request`);
  if (file.size === 0) throw new Violation("file must be non-empty");
  if (kind === "voice" && !/\.(og[ga]|opus|mp3|m4a)$/i.test(file.name))
    throw new Refusal(400, "Bad Request: VOICE_INVALID");
  if (file.size > (kind === "photo" ? 10 : 50) * 2 ** 20) throw new Violation("Request Entity Too Large", 413);
}

/** About one message a second in a chat, with short bursts; 20 a minute in a group; 30 a second in all. */
export function createRateLimits() {
  const made: { chatId: number; at: number }[] = [];
  return (chatId: number) => {
    const since = (ms: number) => made.filter(({ at }) => at > Date.now() - ms);
    const inChat = (ms: number) => since(ms).filter((call) => call.chatId === chatId).length;
    if (since(1000).length >= 30 || inChat(5000) >= 9 || (chatId < 0 && inChat(60_000) >= 20))
      throw new Violation("Too Many Requests: retry after 5", 429, { retry_after: 5 });
    made.push({ chatId, at: Date.now() });
  };
}
