import type { MessageEntity } from "grammy/types";
import { cutIn } from "../common/split.ts";
import type { Styled } from "./markdown.ts";

/** Telegram takes 4,096 characters. The rest is room for the mark on a repeat. */
const PART_LENGTH = 4000;
/** Telegram ignores a message's further entities. */
const PART_ENTITIES = 100;
/** Telegram makes a button of each, which sends it. In code it does not, so no model can offer `/allow` for a tap. */
const COMMAND = /(?<![\p{L}\p{N}_/<>])\/\w{1,64}(?:@\w+)?(?![\p{L}\p{N}_/<>])/gu;

/** Cuts styled text into messages that are each valid alone. Only white space at a cut is left out. */
export function split({ text, entities }: Styled, length = PART_LENGTH): Styled[] {
  const parts: Styled[] = [];
  for (let start = 0; ; ) {
    // A line keeps its indent, which matters in code.
    const word = text.slice(start).search(/\S/);
    if (word < 0) return parts;
    const line = text.lastIndexOf("\n", start + word) + 1;
    start = line >= start && start + word - line < length / 2 ? line : start + word;

    const ahead = entities.filter(({ offset, length }) => offset + length > start);
    const room = Math.min(length, (ahead[PART_ENTITIES]?.offset ?? Infinity) - start);
    const part = firstPart(slice({ text, entities: ahead.slice(0, PART_ENTITIES) }, start, start + room + 1), room);
    if (part.text !== "") parts.push(part);
    start += Math.max(part.text.length, 1);
  }
}

function firstPart(styled: Styled, room: number): Styled {
  const end = styled.text.length <= room ? room : cutIn(styled.text.slice(0, room + 1));
  const part = shieldCommands(slice(styled, 0, styled.text.slice(0, end).trimEnd().length));
  const surplus = part.entities[PART_ENTITIES];
  return surplus ? firstPart(styled, surplus.offset) : part;
}

/** Sets each command as code, which takes no other style. */
function shieldCommands({ text, entities }: Styled): Styled {
  let shielded = entities;
  for (const { index: start, 0: command } of text.matchAll(COMMAND)) {
    // The part is going to be cut before this one.
    if ((shielded[PART_ENTITIES]?.offset ?? Infinity) < start) break;
    const end = start + command.length;
    const touched = shielded.filter((one) => !one.type.endsWith("blockquote") && clamp(one, start, end).length > 0);
    if (touched.some(({ type }) => type === "code" || type === "pre" || type === "text_link")) continue;
    shielded = [
      ...shielded.flatMap((one) => (touched.includes(one) ? [...clamp(one, 0, start), ...clamp(one, end)] : [one])),
      { type: "code", offset: start, length: command.length } as const,
    ].sort((one, other) => one.offset - other.offset);
  }
  return { text, entities: shielded };
}

/** For text that may have no entity: with a hair of space behind its slash, a command is none. */
export const breakCommands = (text: string) => text.replace(COMMAND, (command) => `/\u200A${command.slice(1)}`);

function slice({ text, entities }: Styled, start: number, end: number): Styled {
  const within = entities.flatMap((entity) => clamp(entity, start, end));
  return { text: text.slice(start, end), entities: within.map((one) => ({ ...one, offset: one.offset - start })) };
}

/** What there is of an entity between two places, if anything. */
function clamp(entity: MessageEntity, start: number, end = Infinity): MessageEntity[] {
  const [from, to] = [Math.max(entity.offset, start), Math.min(entity.offset + entity.length, end)];
  return from < to ? [{ ...entity, offset: from, length: to - from }] : [];
}
