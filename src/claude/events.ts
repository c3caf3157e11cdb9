import type { ClaudeEvent } from "../core/events.ts";
import { clip } from "../core/text.ts";
import type { Output } from "./output.ts";

const PREVIEW_LENGTH = 2000;

/** Translates all of the CLI's output but Claude's words into the events that people watch. */
export function createTranslator(): (output: Output) => ClaudeEvent[] {
  const toolsInUse = new Map<string | undefined, string>();

  return (output) => {
    switch (output.type) {
      case "system":
        return fromSystem(output);
      case "assistant":
        return output.message.content.flatMap(({ type, id, name, input }): ClaudeEvent[] => {
          if (type !== "tool_use" || !name) return [];
          toolsInUse.set(id, name);
          const bySubagent = output.parent_tool_use_id ? true : undefined;
          return [{ kind: "tool", id: shortId(id), tool: clip(name, 200), input: preview(input), bySubagent }];
        });
      case "user":
        return output.message.content.flatMap(({ type, tool_use_id, content, is_error }): ClaudeEvent[] => {
          if (type !== "tool_result") return [];
          const tool = toolsInUse.get(tool_use_id);
          toolsInUse.delete(tool_use_id);
          return [{ kind: "tool_result", id: shortId(tool_use_id), tool, ok: !is_error, preview: preview(content) }];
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

const shortId = (id = "") => clip(id, 100);

function preview(value: unknown): string {
  return clip(typeof value === "string" ? value : (JSON.stringify(value) ?? ""), PREVIEW_LENGTH);
}
