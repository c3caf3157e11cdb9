import type { Outgoing } from "../../core/ports/channel.ts";
import { UNFINISHED } from "../common/words.ts";
import { render, type Styled, unstyled } from "./markdown.ts";

/** Notes shorter than this take little room, and stay open. */
const FOLD_LENGTH = 500;
/** A note between tool calls is seldom longer. */
const NOTE_LENGTH = 240;
/** A final text shorter than this, such as "Saved.", may only confirm what came just before it. */
const CONFIRMATION_LENGTH = 80;
/** The answer itself is among this many last texts. */
const ANSWER_WITHIN = 3;

/**
 * A message as the chat shows it: a long run of notes in an expandable quote, and the rest open below it. The pieces
 * are rendered apart, so that a code block left open in one does not swallow the next.
 */
export function renderAnswer({
  text,
  texts = [text],
  isPartial,
}: Pick<Outgoing, "text" | "texts" | "isPartial">): Styled {
  const count = countNotes(texts);
  const folded = expandable(concat(texts.slice(0, count).map(render)));
  return concat([folded, ...[...texts.slice(count), isPartial ? UNFINISHED : ""].map(render)]);
}

/** How many texts to fold. Claude may give its answer, call one more tool and end with a few words, and that answer stays open. */
function countNotes(texts: string[]): number {
  const lengths = texts.map(({ length }) => length);
  const [longest, last] = [Math.max(...lengths.slice(-ANSWER_WITHIN)), texts.length - 1];
  const isConfirmation = (lengths[last] ?? 0) < CONFIRMATION_LENGTH;
  const answerAt = longest > NOTE_LENGTH ? lengths.lastIndexOf(longest) : last - Number(isConfirmation);
  const count = Math.max(answerAt, 0);
  return texts.slice(0, count).join("\n\n").length < FOLD_LENGTH ? 0 : count;
}

/** Telegram takes no quote inside another. */
function expandable({ text, entities }: Styled): Styled {
  const inner = entities.filter(({ type }) => type !== "blockquote");
  return { text, entities: [{ type: "expandable_blockquote", offset: 0, length: text.length }, ...inner] };
}

function concat(pieces: Styled[]): Styled {
  const whole = unstyled("");
  for (const { text, entities } of pieces.filter((piece) => piece.text.trim() !== "")) {
    if (whole.text !== "") whole.text += "\n\n";
    whole.entities = whole.entities.concat(entities.map((one) => ({ ...one, offset: one.offset + whole.text.length })));
    whole.text += text;
  }
  return whole;
}
