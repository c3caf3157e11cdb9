import type { TurnEvent } from "../../../../src/core/events.ts";
import type { Message } from "../../../../src/core/message.ts";
import { path } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";

/** Events that are only announced. Every other kind is stored, and the timeline must have words for it. */
type Passing = { kind: "init" | "delta" | "text" | "so_far" | "message" | "done" | "error" };

/** A line of a message's timeline. */
export type Entry = { at: string; attempt?: number } & (Exclude<TurnEvent, Passing> | { kind: "accepted" });

export interface ToolCall {
  id: string;
  tool: string;
  input: string;
  result?: { ok: boolean; preview: string };
}

export function useTimeline(id: string) {
  return useApi<{ message: Message; timeline: Entry[] }>(path`/api/messages/${id}`);
}

/** In a timeline without call ids, a result goes to the attempt's oldest open call of its tool. */
export function toolCallsIn(timeline: Entry[]): ToolCall[] {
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
