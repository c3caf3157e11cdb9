import "./diff.css";
import { type ComponentType, createElement } from "react";
import { type DiffLine, readDiff } from "./diff-lines.ts";

const TAGS = { "-": "del", "+": "ins", " ": "span" };

/** A unified diff as removed and added lines, with the words that differ marked. */
export function Diff({ diff }: { diff: string }) {
  const { from, to, hunks } = readDiff(diff);
  return (
    <>
      {from && to && from !== to && (
        <p className="soft small">
          Moved from <code>{from}</code> to <code>{to}</code>.
        </p>
      )}
      {hunks.map((lines, at) => (
        <div key={at} className="diff">
          {lines.map((line) => (
            <Line key={line.sign + line.number} line={line} />
          ))}
        </div>
      ))}
    </>
  );
}

/** One line, somewhere inside a `.diff`. `Text` shows its words, if they are not to be shown as they are. */
export function Line({ line, Text }: { line: DiffLine; Text?: ComponentType<{ text: string }> }) {
  return createElement(
    TAGS[line.sign],
    { className: "line" },
    line.parts.map(({ text, differs }, key) =>
      createElement(differs ? "mark" : "span", { key }, Text ? <Text text={text} /> : text),
    ),
  );
}
