import type { TurnEvent } from "../../../../src/model/events.ts";
import type { Message } from "../../../../src/model/message.ts";
import { path } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";

/** Events that are only announced. Every other kind is stored, and the timeline must have words for it. */
type Passing = { kind: "init" | "delta" | "text" | "so_far" | "message" | "done" | "error" };

/** A line of a message's timeline. */
export type Entry = { at: string; attempt?: number } & (Exclude<TurnEvent, Passing> | { kind: "accepted" });

export interface ToolCall {
  /** Its place in the timeline. */
  index: number;
  tool: string;
  input: string;
  result?: { ok: boolean; preview: string };
}

export function useTimeline(id: string) {
  return useApi<{ message: Message; timeline: Entry[] }>(path`/api/messages/${id}`);
}

/** Events carry no call ids, so a result goes to the attempt's oldest open call of its tool. */
export function toolCallsIn(timeline: Entry[]): ToolCall[] {
  const calls: ToolCall[] = [];
  let attemptBegan = 0;
  for (const [index, entry] of timeline.entries()) {
    if (entry.attempt) attemptBegan = index;
    if (entry.kind === "tool") calls.push({ index, tool: entry.tool, input: entry.input });
    if (entry.kind !== "tool_result") continue;
    const call = calls.find((one) => one.index > attemptBegan && !one.result && one.tool === (entry.tool ?? one.tool));
    if (call) call.result = entry;
  }
  return calls;
}
