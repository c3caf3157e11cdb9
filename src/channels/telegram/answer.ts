import type { Token } from "marked";
import type { Outgoing } from "../../model/channel.ts";
import { lex, render, type Styled, unstyled } from "./markdown.ts";

/** Notes shorter than this take little room, and stay open. */
const FOLD_LENGTH = 500;
/** A note between tool calls is seldom longer. */
const NOTE_LENGTH = 240;
/** A final text shorter than this, such as "Saved.", may only confirm what came just before it. */
const CONFIRMATION_LENGTH = 80;
const UNFINISHED = "*(Unfinished: the turn ended here.)*";

/**
 * A message as the chat shows it: a long run of notes in an expandable quote, and the rest open below it. The pieces
 * are rendered apart, so that a code block left open in one does not swallow the next.
 */
export function renderAnswer({
  text,
  finalText,
  isPartial,
}: Pick<Outgoing, "text" | "finalText" | "isPartial">): Styled {
  const notes = finalText && text.endsWith(finalText) ? text.slice(0, -finalText.length) : "";
  const [folded, open] = divide(notes, text.length - notes.length);
  const rest = [open.trimEnd(), text.slice(notes.length), isPartial ? UNFINISHED : ""].map(render);
  return concat([expandable(render(folded)), ...rest]);
}

/** Divides Claude's notes into those to fold and those to leave open. */
function divide(notes: string, finalLength: number): [string, string] {
  const blocks = (notes.length >= FOLD_LENGTH && lex(notes)) || [];
  const blockBefore = (at: number) => blocks.findLastIndex(({ type }, other) => other < at && type !== "space");

  // Claude may give its answer, call one more tool, and end with a few words. The answer then stays open, from the
  // line that leads into it.
  const answerLike = blocks.filter(isAnswerLike);
  const answerAt = sourceOf(answerLike).length > finalLength ? blocks.findIndex(isAnswerLike) : undefined;
  const lastAt = finalLength < CONFIRMATION_LENGTH ? blockBefore(blocks.length) : blocks.length;
  const openAt = Math.max(answerAt === undefined ? lastAt : blockBefore(answerAt), 0);

  const [folded, open] = [sourceOf(blocks.slice(0, openAt)), sourceOf(blocks.slice(openAt))];
  return folded.length < FOLD_LENGTH ? ["", notes] : [folded, open];
}

const sourceOf = (tokens: Token[]) => tokens.map(({ raw }) => raw).join("");

const isAnswerLike = ({ type, raw }: Token) => ["heading", "list", "table"].includes(type) || raw.length > NOTE_LENGTH;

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
