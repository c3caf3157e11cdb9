import type { TurnEvent } from "../core/events.ts";
import type { Topics } from "../core/ports/bus.ts";
import { clip, oneLine } from "../core/text.ts";

const STYLE = { bold: 1, dim: 90, red: 31, green: 32, yellow: 33, cyan: 36 };
const RESULT_LINES = 6;

/** Control characters become their pictures, so that text can neither move the cursor nor reorder what is shown. */
function harmless(text: string): string {
  return text.replace(/\r?\n|[^\P{Cc}\t]|[\u202a-\u202e\u2066-\u2069]/gu, (found) => {
    if (found.endsWith("\n")) return "\r\n";
    return found < " " ? String.fromCharCode(0x2400 + found.charCodeAt(0)) : "\ufffd";
  });
}

const styled = (style: keyof typeof STYLE, text: string) => `\x1b[${STYLE[style]}m${harmless(text)}\x1b[0m\r\n`;

/** Turns the events of turns into what a terminal shows. */
export function createRenderer() {
  let subject: string | undefined;
  /** By message, what has been shown of the block of text that is being written. */
  const partial = new Map<string, string>();
  let isMidLine = false;

  function line(text: string | undefined): string {
    if (text === undefined) return "";
    const before = isMidLine ? "\r\n" : "";
    isMidLine = false;
    return before + text;
  }

  return {
    remark: (text: string) => line(styled("dim", text)),

    /** Whether this event shows anything, and is about another message than the last. */
    isNewSubject: (event: Topics["turn"]) =>
      event.messageId !== subject && (event.kind === "delta" || event.kind === "text" || describe(event) !== undefined),

    heading(messageId: string, message = { sender: "terminal", text: "" }): string {
      subject = messageId;
      return line(`\r\n${styled("bold", `${message.sender}: ${oneLine(message.text, 300)}`)}`);
    },

    render(event: Topics["turn"]): string {
      const shown = partial.get(event.messageId) ?? "";
      if (event.kind === "delta") {
        partial.set(event.messageId, shown + event.text);
        isMidLine = true;
        return harmless(event.text);
      }
      if (["text", "state"].includes(event.kind)) partial.delete(event.messageId);
      if (event.kind !== "text") return line(describe(event));
      // Someone who came in the middle of a block gets it again, whole.
      if (!shown || !event.text.startsWith(shown)) return line(`${harmless(event.text)}\r\n`);
      isMidLine = false;
      return `${harmless(event.text.slice(shown.length))}\r\n`;
    },
  };
}

function describe(event: TurnEvent): string | undefined {
  switch (event.kind) {
    case "state": {
      const text = event.reason ? `${event.state}: ${event.reason}` : event.state;
      if (event.state === "queued" && !event.reason) return undefined;
      return styled(event.state === "failed" ? "red" : event.state === "answered" ? "green" : "dim", `[${text}]`);
    }
    case "tool":
      return styled("cyan", `→ ${event.tool} ${clip(event.input, 400)}`);
    case "tool_result": {
      const lines = clip(event.preview.trimEnd(), 800).split("\n");
      const shown = lines.length > RESULT_LINES ? [...lines.slice(0, RESULT_LINES), "…"] : lines;
      return styled(event.ok ? "dim" : "red", shown.map((text) => `  ${text}`).join("\n"));
    }
    case "warning":
      return styled("yellow", event.text);
    case "refused":
      return styled("yellow", `Refused ${event.target}: ${event.reason}`);
    case "approval":
      return styled("yellow", event.state === "pending" ? event.prompt : `${event.tool}: ${event.state}`);
    default:
      return undefined;
  }
}
