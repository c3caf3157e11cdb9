import type { TimelineEntry } from "../../../../../src/core/events.ts";
import { useApi } from "../../../api/hooks.ts";

export interface ToolCall {
  id: string;
  tool: string;
  input: string;
  result?: { ok: boolean; preview: string };
}

export function useTimeline(id: string) {
  return useApi("/api/messages/{id}", { path: { id } });
}

/** In a timeline without call ids, a result goes to the attempt's oldest open call of its tool. */
export function toolCallsIn(timeline: TimelineEntry[]): ToolCall[] {
  const calls: ToolCall[] = [];
  let attemptBegan = 0;
  for (const [index, entry] of timeline.entries()) {
    if (entry.attempt) attemptBegan = calls.length;
    if (entry.kind === "tool") calls.push({ id: entry.id ?? String(index), tool: entry.tool, input: entry.input });
    if (entry.kind !== "tool_result") continue;
    const isItsCall = ({ id, tool }: ToolCall) => (entry.id ? id === entry.id : tool === (entry.tool ?? tool));
    const call = calls.slice(attemptBegan).find((one) => !one.result && isItsCall(one));
    if (call) call.result = entry;
  }
  return calls;
}
