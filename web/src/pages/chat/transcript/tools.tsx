import { Check, Ellipsis, X } from "lucide-react";
import { CodeBlock } from "../../../ui/code-block.tsx";
import { Failure } from "../../../ui/status.tsx";
import { ToolInput, toolName } from "../../../ui/tool-input.tsx";
import { type ToolCall, toolCallsIn, useTimeline } from "./entries.ts";
import { Fold } from "./fold.tsx";

export const callsInWords = (count: number) => (count === 1 ? "1 tool call" : `${count} tool calls`);

/** The tool calls of a turn that no reply shows. They are read when the fold is opened. */
export function FoldedTools({ id, count }: { id: string; count: number }) {
  return (
    <Fold summary={callsInWords(count)}>
      <ToolCalls id={id} />
    </Fold>
  );
}

function ToolCalls({ id }: { id: string }) {
  const { data, error } = useTimeline(id);
  if (!data) return <Failure error={error} />;
  return (
    <div className="tool-calls">
      {toolCallsIn(data.timeline).map(({ result, ...call }) => (
        <Call key={call.id} {...call} ok={result?.ok} timelineOf={id} />
      ))}
    </div>
  );
}

type CallProps = Omit<ToolCall, "result"> & { ok?: boolean; timelineOf?: string };

export function Call({ id, tool, input, ok, timelineOf }: CallProps) {
  const { gist, parsed } = readInput(input);
  const summary = (
    <>
      <strong className="one-line">{toolName(tool)}</strong>
      <code className="one-line">{gist}</code>
      {ok === undefined && <Ellipsis aria-label="No result" />}
      {ok !== undefined && (ok ? <Check aria-label="Done" /> : <X className="failed" aria-label="Failed" />)}
    </>
  );
  return (
    <Fold summary={summary}>
      <ToolInput input={parsed} />
      {timelineOf && <Result callId={id} timelineOf={timelineOf} />}
    </Fold>
  );
}

function Result({ callId, timelineOf }: { callId: string; timelineOf: string }) {
  const { data, error } = useTimeline(timelineOf);
  const result = data && toolCallsIn(data.timeline).find(({ id }) => id === callId)?.result;
  return result ? (
    <CodeBlock code={result.preview} label={result.ok ? "Result" : "Error"} />
  ) : (
    <Failure error={error} />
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
