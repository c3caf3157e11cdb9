import { Check, Ellipsis, X } from "lucide-react";
import { CodeBlock } from "../../ui/code-block.tsx";
import { Failure } from "../../ui/status.tsx";
import { ToolInput, toolName } from "../../ui/tool-input.tsx";
import { type ToolCall, toolCallsIn, useTimeline } from "./entries.ts";
import { Fold } from "./fold.tsx";

/** The tool calls of a turn that has ended. They are read when the fold is opened. */
export function FoldedTools({ id, count }: { id: string; count: number }) {
  return (
    <Fold summary={count === 1 ? "1 tool call" : `${count} tool calls`}>
      <ToolCalls id={id} />
    </Fold>
  );
}

export function ToolCalls({ id }: { id: string }) {
  const { data, error } = useTimeline(id);
  if (!data) return <Failure error={error} />;
  return (
    <div className="tool-calls">
      {toolCallsIn(data.timeline).map((call) => (
        <Call key={call.index} {...call} />
      ))}
    </div>
  );
}

function Call({ tool, input, result }: ToolCall) {
  const { gist, parsed } = readInput(input);
  const summary = (
    <>
      <strong className="one-line">{toolName(tool)}</strong>
      <code className="one-line">{gist}</code>
      {!result && <Ellipsis aria-label="No result" />}
      {result && (result.ok ? <Check aria-label="Done" /> : <X className="failed" aria-label="Failed" />)}
    </>
  );
  return (
    <Fold summary={summary}>
      <ToolInput input={parsed} />
      {result && <CodeBlock code={result.preview} label={result.ok ? "Result" : "Error"} />}
    </Fold>
  );
}

/** A tool's first text argument says most about the call. A long input is cut short, and is then no longer JSON. */
function readInput(input: string): { gist: string; parsed: unknown } {
  try {
    const parsed = JSON.parse(input);
    const gist = Object.values(parsed).find((value) => typeof value === "string") ?? "";
    return { gist, parsed };
  } catch {
    return { gist: input, parsed: input };
  }
}
