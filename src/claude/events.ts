import type { ClaudeEvent } from "../model/events.ts";
import { clip } from "../model/text.ts";
import type { Output } from "./output.ts";

const PREVIEW_LENGTH = 2000;

/** Translates the CLI's output into the events that people watch. A subagent shows by its tool calls alone. */
export function createTranslator(): (output: Output) => ClaudeEvent[] {
  const toolsInUse = new Map<string | undefined, string>();

  return (output) => {
    switch (output.type) {
      case "system":
        return fromSystem(output);
      case "stream_event":
        return output.parent_tool_use_id ? [] : [{ kind: "delta", text: output.event.delta.text }];
      case "assistant":
        return output.message.content.flatMap(({ type, text, id, name, input }): ClaudeEvent[] => {
          if (type === "text" && text && !output.error && !output.parent_tool_use_id) return [{ kind: "text", text }];
          if (type !== "tool_use" || !name) return [];
          toolsInUse.set(id, name);
          return [{ kind: "tool", tool: name, input: preview(input) }];
        });
      case "user":
        return output.message.content.flatMap(({ type, tool_use_id, content, is_error }): ClaudeEvent[] => {
          if (type !== "tool_result") return [];
          const tool = toolsInUse.get(tool_use_id);
          toolsInUse.delete(tool_use_id);
          return [{ kind: "tool_result", tool, ok: !is_error, preview: preview(content) }];
        });
      default:
        return [];
    }
  };
}

function fromSystem(output: Extract<Output, { type: "system" }>): ClaudeEvent[] {
  const warning = (text: string): ClaudeEvent => ({ kind: "warning", text: clip(text, PREVIEW_LENGTH) });
  switch (output.subtype) {
    case "init": {
      const dead = output.mcp_servers?.filter(({ status }) => status !== "connected" && status !== "pending") ?? [];
      return [
        { kind: "init", sessionId: output.session_id ?? "" },
        ...dead.map(({ name, status }) =>
          warning(`MCP server ${name} is not available (${status}), so its tools are missing. Check otherMcps.`),
        ),
      ];
    }
    case "api_retry":
      return [warning(`The model call failed (${output.error_status ?? "no answer"}) and is being repeated.`)];
    case "model_fallback":
      return [warning(output.content ?? "Claude Code changed to another model.")];
    default:
      return [];
  }
}

function preview(value: unknown): string {
  return clip(typeof value === "string" ? value : (JSON.stringify(value) ?? ""), PREVIEW_LENGTH);
}
