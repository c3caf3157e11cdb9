import type { Styled } from "./markdown.ts";

/** Telegram takes 4,096 characters. The rest is room for the mark on a repeat. */
const PART_LENGTH = 4000;
/** Telegram ignores a message's further entities. */
const PART_ENTITIES = 100;
/** Where to cut, the best first. */
const BREAKS = [/\n\n/g, /\n/g, /[.!?…]\s|[。！？]/g, /\s/g];

/** Cuts styled text into messages that are each valid alone. Only white space at a cut is left out. */
export function split({ text, entities }: Styled, length = PART_LENGTH): Styled[] {
  const parts: Styled[] = [];
  for (let start = 0; ; ) {
    // A line keeps its indent, which matters in code.
    const word = text.slice(start).search(/\S/);
    if (word < 0) return parts;
    const line = start + text.slice(start, start + word).lastIndexOf("\n") + 1;
    start = start + word - line < length / 2 ? line : start + word;

    const ahead = entities.filter(({ offset, length }) => offset + length > start);
    const limit = Math.min(start + length, ahead[PART_ENTITIES]?.offset ?? Infinity);
    const end = limit >= text.length ? text.length : start + cutIn(text.slice(start, limit + 1));
    parts.push(slice({ text, entities: ahead }, start, start + text.slice(start, end).trimEnd().length));
    start = end;
  }
}

/** `window` has one character more than fits. */
function cutIn(window: string): number {
  const room = window.length - 1;
  for (const pattern of BREAKS) {
    const last = [...window.slice(0, room).matchAll(pattern)].at(-1);
    if (last && last.index > room / 2) return last.index + last[0].length;
  }
  const splitsPair = /[\uDC00-\uDFFF]$/.test(window);
  const grapheme = new Intl.Segmenter().segment(window).containing(room)?.index ?? 0;
  return grapheme > room / 2 ? grapheme : room - Number(splitsPair);
}

function slice({ text, entities }: Styled, start: number, end: number): Styled {
  return {
    text: text.slice(start, end),
    entities: entities.flatMap((entity) => {
      const [from, to] = [Math.max(entity.offset, start), Math.min(entity.offset + entity.length, end)];
      return from < to ? [{ ...entity, offset: from - start, length: to - from }] : [];
    }),
  };
}
