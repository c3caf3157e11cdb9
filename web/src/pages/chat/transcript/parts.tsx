import type { Part } from "../../../../../src/core/message.ts";
import { Markdown } from "../../../ui/markdown.tsx";
import { Fold } from "./fold.tsx";
import { Call, callsInWords } from "./tools.tsx";

type ToolPart = Extract<Part, { kind: "tool" }>;

/** In a finished reply, more tool calls in a row than this are folded into one line. */
const MOST_UNFOLDED = 3;

interface PartsProps {
  parts: Part[];
  /** The inbound message whose timeline has the results of the tool calls. */
  timelineOf?: string;
  isLive?: boolean;
}

/** An answer's text and tool calls, in the order in which they came. */
export function Parts({ parts, timelineOf, isLive }: PartsProps) {
  return runsIn(parts).map(({ at, text, calls }) => {
    if (calls.length === 0) return <Markdown key={at} text={text} />;
    const listed = (
      <div key={at} className="tool-calls">
        {calls.map((call) => (
          <Call key={call.id} {...call} timelineOf={timelineOf} />
        ))}
      </div>
    );
    if (isLive || calls.length <= MOST_UNFOLDED) return listed;
    return (
      <Fold key={at} summary={callsInWords(calls.length)}>
        {listed}
      </Fold>
    );
  });
}

/** Each text, and each row of tool calls, with its place among the parts. */
function runsIn(parts: Part[]) {
  const runs: { at: number; text: string; calls: ToolPart[] }[] = [];
  for (const [at, part] of parts.entries()) {
    const last = runs.at(-1);
    if (part.kind === "text") runs.push({ at, text: part.text, calls: [] });
    else if (last?.calls.length) last.calls.push(part);
    else runs.push({ at, text: "", calls: [part] });
  }
  return runs;
}
