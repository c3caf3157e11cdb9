import "./diff.css";
import { diffWordsWithSpace, parsePatch } from "diff";
import { createElement, type ReactNode } from "react";

/** Past this many changed words, two texts are shown as one removed and one added. */
const MAX_WORD_EDITS = 200;

/** A unified diff as removed and added lines, with the words that differ marked. */
export function Diff({ diff }: { diff: string }) {
  const [{ oldFileName: from, newFileName: to, hunks = [] } = {}] = parsePatch(diff);
  return (
    <>
      {from && to && from !== to && (
        <p className="soft small">
          Moved from <code>{from}</code> to <code>{to}</code>.
        </p>
      )}
      {hunks.map(({ oldStart, lines }) => (
        <div key={oldStart} className="diff">
          {showRuns(runsOf(lines))}
        </div>
      ))}
    </>
  );
}

type Run = { sign: string; text: string };

/** Joins neighbouring lines that have the same sign. */
function runsOf(lines: string[]): Run[] {
  const runs: Run[] = [];
  for (const line of lines.filter((one) => !one.startsWith("\\"))) {
    const [sign, text, last] = [line.charAt(0), `${line.slice(1)}\n`, runs.at(-1)];
    if (last?.sign === sign) last.text += text;
    else runs.push({ sign, text });
  }
  return runs;
}

function showRuns(runs: Run[]): ReactNode {
  return runs.map(({ sign, text }, key) => {
    if (sign !== "-" && sign !== "+") return createElement("div", { key }, text);
    const [old, fresh] = sign === "-" ? [runs[key], runs[key + 1]] : [runs[key - 1], runs[key]];
    const isPair = old?.sign === "-" && fresh?.sign === "+";
    const words = isPair ? diffWordsWithSpace(old.text, fresh.text, { maxEditLength: MAX_WORD_EDITS }) : undefined;
    const marked = words
      ?.filter((part) => !(sign === "-" ? part.added : part.removed))
      .map(({ value, added, removed }, key) => createElement(added || removed ? "mark" : "span", { key }, value));
    return createElement(sign === "-" ? "del" : "ins", { key }, marked ?? text);
  });
}
