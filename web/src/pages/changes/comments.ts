import type { DiffLine } from "../../ui/diff-lines.ts";
import { spelledOut, spelledOutLine } from "../../ui/unseen.ts";

const MAX_QUOTE = 300;

/** A line of a file, as a comment remembers it. A removed line has the number that it had before. */
interface Target {
  path: string;
  number: number;
  isRemoved: boolean;
  quote: string;
}

export interface Comment extends Target {
  id: string;
  text: string;
}

export const targetOf = (path: string, { sign, number, text }: DiffLine): Target => ({
  path,
  number,
  isRemoved: sign === "-",
  quote: text.length > MAX_QUOTE ? `${text.slice(0, MAX_QUOTE).toWellFormed()}…` : text,
});

/** The line that a comment is on. It follows a line that has moved, unless several read the same. */
export function lineOf(comment: Target, lines: DiffLine[]): DiffLine | undefined {
  const alike = lines.filter((line) => {
    const { isRemoved, quote } = targetOf(comment.path, line);
    return isRemoved === comment.isRemoved && quote === comment.quote;
  });
  return alike.length === 1 ? alike[0] : alike.find(({ number }) => number === comment.number);
}

export const isWritten = ({ text }: Comment) => text.trim() !== "";

export const placeOf = ({ path, number, isRemoved }: Target) =>
  `${spelledOutLine(path)}, ${isRemoved ? "removed line" : "line"} ${number}`;

export const inReadingOrder = (comments: Comment[]) =>
  comments.toSorted((one, other) => one.path.localeCompare(other.path) || one.number - other.number);

/** The message that takes comments to the agent. A path or a quote is the agent's own text, so each keeps to its line. */
export function asMessage(comments: Comment[], remark: string): string {
  const each = inReadingOrder(comments.filter(isWritten)).map(
    (comment) => `${placeOf(comment)}:\n> ${spelledOut(comment.quote.trim())}\n${comment.text.trim()}`,
  );
  return ["My comments on your changes:", ...each, remark.trim()].filter(Boolean).join("\n\n");
}
