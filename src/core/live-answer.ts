import type { TurnEvent } from "./events.ts";
import type { Part } from "./message.ts";

// The web app bundles this file, so it imports types alone.

/** An answer under way, after one more event of its turn. An event that changes nothing gives the same array. */
export function advance(parts: Part[], event: TurnEvent): Part[] {
  switch (event.kind) {
    case "so_far":
      return event.parts;
    case "delta": {
      const last = parts.at(-1);
      return last?.kind === "text" && !event.begins
        ? parts.with(-1, { kind: "text", text: last.text + event.text })
        : [...parts, { kind: "text", text: event.text }];
    }
    case "tool":
      return event.id === undefined || event.bySubagent
        ? parts
        : [...parts, { kind: "tool", id: event.id, tool: event.tool, input: event.input }];
    case "tool_result": {
      const at = parts.findLastIndex((part) => part.kind === "tool" && part.id === event.id);
      const call = parts[at];
      return call?.kind === "tool" ? parts.with(at, { ...call, ok: event.ok }) : parts;
    }
    default:
      return parts;
  }
}
