import type { ClaudeEvent } from "../core/events.ts";
import { advance } from "../core/live-answer.ts";
import type { Part } from "../core/message.ts";
import type { Output } from "./output.ts";

/** A sandbox can print anything, so one answer may take only this much of the daemon's memory. */
const MAX_CHARACTERS = 8_000_000;
const MAX_TOOL_CALLS = 500;

const MARKDOWN_BLOCK = /^(#{1,6} |```|[-*] |\d+\. )/;
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

/** A place in an answer: how many parts it had, and how long the last of them was. */
type Mark = { count: number; length: number };

export type AnswerRecorder = ReturnType<typeof createAnswerRecorder>;

/**
 * Puts together all that Claude says in one turn of the CLI, whose own result holds only the last block of text.
 * Words are taken back when their stream breaks off, since the model then writes them anew, and when they are refused.
 */
export function createAnswerRecorder() {
  let parts: Part[] = [];
  /** What has come so far of the block of text that is being written. */
  let streamed = "";
  /** What was put between that block and the text that it continues. */
  let gap = "";
  let follows: "text" | "other" = "other";
  let [characters, toolCalls] = [0, 0];
  let blockStart = mark();
  let messageStart = mark();

  function mark(): Mark {
    return { count: parts.length, length: lastText().length };
  }

  function lastText(): string {
    const last = parts.at(-1);
    return last?.kind === "text" ? last.text : "";
  }

  function add(words: string): ClaudeEvent[] {
    if (words === "") return [];
    characters += words.length;
    if (characters > MAX_CHARACTERS) throw new Error(`Claude said more than ${MAX_CHARACTERS} characters in one turn`);
    const isFirst = streamed === "";
    if (isFirst) [blockStart, gap] = [mark(), follows === "text" ? gapBetween(lastText(), words) : ""];
    const event: ClaudeEvent = {
      kind: "delta",
      text: isFirst ? gap + words : words,
      ...(follows !== "text" && { begins: true }),
    };
    [parts, streamed, follows] = [advance(parts, event), streamed + words, "text"];
    return [event];
  }

  /** Removes the words after a mark. Tool calls stay, since they may have run. */
  function takeBack({ count, length }: Mark): ClaudeEvent[] {
    parts = parts.flatMap((part, at): Part[] => {
      if (part.kind === "tool" || at < count - 1) return [part];
      return at < count ? [{ ...part, text: part.text.slice(0, length) }] : [];
    });
    [streamed, follows] = ["", lastText() ? "text" : "other"];
    return [{ kind: "so_far", parts }];
  }

  const dropUnfinished = () => (streamed === "" ? [] : takeBack(blockStart));

  /** The block has usually been streamed. After a fault the CLI may fetch it in one piece instead. */
  function complete(text: string): ClaudeEvent[] {
    const events = [...(text.startsWith(streamed) ? [] : dropUnfinished()), ...add(text.slice(streamed.length))];
    const continued = lastText().slice(0, -(gap + text).length);
    // Told to go on, the model may begin again instead.
    if (continued.trim() !== "" && text.startsWith(continued.trim())) {
      [parts, gap] = [parts.with(-1, { kind: "text", text }), ""];
      events.push({ kind: "so_far", parts });
    }
    streamed = "";
    return [...events, { kind: "text", text: gap + text }];
  }

  function readStream(event: Extract<Output, { type: "stream_event" }>["event"]): ClaudeEvent[] {
    switch (event.type) {
      case "message_start":
        messageStart = mark();
        return [];
      case "content_block_delta":
        return add(event.delta.text);
      case "message_delta":
        return event.delta.stop_reason === "refusal" ? takeBack(messageStart) : [];
      case "message_stop":
        return dropUnfinished();
    }
  }

  return {
    /** The events for the words in one line of output. A subagent's words are for Claude, not for the person. */
    read(output: Output): ClaudeEvent[] {
      if (output.type === "stream_event") return output.parent_tool_use_id ? [] : readStream(output.event);
      if (output.type !== "assistant" || output.parent_tool_use_id || output.error) return [];
      return output.message.content.flatMap(({ type, text }) => (type === "text" && text ? complete(text) : []));
    },

    /** Notes a tool call or its result. */
    note(event: ClaudeEvent): void {
      if (event.kind === "tool" && !event.bySubagent) {
        follows = "other";
        if (++toolCalls > MAX_TOOL_CALLS) return;
      }
      parts = advance(parts, event);
    },

    soFar: () => parts,

    /** Gives the answer, and begins the next. */
    take(): Part[] {
      const answer = parts;
      [parts, streamed, follows, characters, toolCalls] = [[], "", "other", 0, 0];
      messageStart = mark();
      return answer;
    },
  };
}

/** What goes between a text and its continuation. A model that is told to go on leaves out the space before its first word. */
export function gapBetween(before: string, after: string): string {
  const isInCode = (before.match(/^\s*```/gm)?.length ?? 0) % 2 === 1;
  const end = before.slice(-200);
  if (isInCode || end.endsWith("\n") || /^\s/.test(after)) return "";
  if (end.endsWith("|") && after.startsWith("|")) return "\n";
  if (MARKDOWN_BLOCK.test(after)) return "\n\n";
  const isInNumberOrLink = (/\d[.,]?$/.test(end) && /^\d/.test(after)) || /:\/\/\S*$/.test(end);
  const areWords = /[\p{L}\p{M}\p{N}.,:;!?)]$/u.test(end) && /^([\p{L}\p{N}]|["“([*`]+[\p{L}\p{N}])/u.test(after);
  return areWords && !isInNumberOrLink && !UNSPACED_SCRIPT.test(end.slice(-2) + after.slice(0, 2)) ? " " : "";
}
