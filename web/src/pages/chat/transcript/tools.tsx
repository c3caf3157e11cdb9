import { Check, Ellipsis, X } from "lucide-react";
import { CodeBlock } from "../../../ui/code-block.tsx";
import { Failure } from "../../../ui/status.tsx";
import { readCall } from "./calls.tsx";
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
  const { verb, gist, body, resultLabel } = readCall(tool, input, ok === true);
  const summary = (
    <>
      <strong className="one-line">{verb}</strong>
      <code className="one-line">{gist}</code>
      {ok === undefined && <Ellipsis aria-label="No result" />}
      {ok !== undefined && (ok ? <Check aria-label="Done" /> : <X className="failed" aria-label="Failed" />)}
    </>
  );
  return (
    <Fold summary={summary}>
      {body}
      {timelineOf && (resultLabel || ok === false) && (
        <Result callId={id} timelineOf={timelineOf} label={resultLabel} />
      )}
    </Fold>
  );
}

function Result({ callId, timelineOf, label }: { callId: string; timelineOf: string; label?: string }) {
  const { data, error } = useTimeline(timelineOf);
  const result = data && toolCallsIn(data.timeline).find(({ id }) => id === callId)?.result;
  return result ? <CodeBlock code={result.preview} label={result.ok ? label : "Error"} /> : <Failure error={error} />;
}
