import type { TurnEvent } from "../core/events.ts";
import { advance } from "../core/live-answer.ts";
import { type Part, wholeText } from "../core/message.ts";

/**
 * Prints an answer as it grows, each word once. Printed words cannot be taken back, so when Claude begins again they
 * are only printed again if it now says something else.
 */
export function createAnswerPrinter({ write, onRestart }: { write(text: string): unknown; onRestart(): unknown }) {
  let parts: Part[] = [];
  /** How much of the answer has been printed. */
  let printed = "";
  /** Whether the output ends in the middle of a line, or with a line break that is not the answer's own. */
  let ending: "mid-line" | "added-break" | "none" = "none";

  function endLine(): void {
    if (ending !== "mid-line") return;
    write("\n");
    ending = "added-break";
  }

  function show(text: string): void {
    if (printed.startsWith(text)) return;
    if (!text.startsWith(printed)) {
      endLine();
      onRestart();
      // The paragraphs before the one that has changed still stand.
      const [old, now] = [printed.split(/(?<=\n\n)/), text.split(/(?<=\n\n)/)];
      printed = old
        .slice(
          0,
          old.findIndex((paragraph, at) => paragraph !== now[at]),
        )
        .join("");
    }
    const rest = text.slice(printed.length);
    write(ending === "added-break" ? rest.replace(/^\n/, "") : rest);
    [printed, ending] = [text, "mid-line"];
  }

  return {
    endLine,

    follow(event: TurnEvent): void {
      const before = parts;
      parts = advance(parts, event);
      if (parts !== before) show(wholeText(parts));
    },

    /** The answer so far has become a message with this text, which may leave some of it out. */
    complete(text: string): void {
      const isPrinted = text.split("\n\n").every((paragraph) => printed.includes(paragraph));
      // Words for the next message may have come already.
      const ahead = printed.startsWith(text) ? printed.slice(text.length).replace(/^\n\n/, "") : "";
      if (!isPrinted) show(text);
      if (!ahead) endLine();
      [parts, printed] = [ahead ? [{ kind: "text", text: ahead }] : [], ahead];
    },
  };
}
