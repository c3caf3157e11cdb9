import type { AgentSpec } from "../model/agent.ts";
import { finalText, type Part, textsIn } from "../model/answer.ts";

/** The word with which an agent says that it has nothing to say. */
export const SILENCE = "NO_REPLY";

/** Models put a remark before the word or on the next line, set it in bold, or end it with a full stop. */
const ENDS_IN_SILENCE = /(^|[^\p{L}\p{N}_])_*NO\\?_REPLY[^\p{L}\p{N}]*$/u;
const BEGINS_WITH_SILENCE = /^[^\p{L}\p{N}]*NO\\?_REPLY[^\p{L}\p{N}\n]*\n/u;

export interface ReplyRules {
  replies: AgentSpec["replies"];
  /** Whether `NO_REPLY` counts. A person who waits for an answer gets it as text. */
  mayBeSilent: boolean;
  /** The texts that the agent has already posted to this chat, for this message. */
  posted: string[];
}

/** Splits what Claude said into the parts of its reply, and the texts that go to the timeline alone. Repeats go nowhere. */
export function selectReply(said: Part[], { replies, mayBeSilent, posted }: ReplyRules) {
  const last = finalText(said);
  const isSilent =
    mayBeSilent && (ENDS_IN_SILENCE.test(last.slice(-200)) || BEGINS_WITH_SILENCE.test(last.slice(0, 200)));
  const lastAt = said.findLastIndex((part) => part.kind === "text" && part.text === last);
  const known = new Set(posted.map((text) => text.trim()));
  const isRepeat = (text: string, at: number) => known.has(text.trim()) || (at < lastAt && text.trim() === last.trim());

  const fresh = said.filter((part, at) => part.kind === "tool" || (part.text.trim() && !isRepeat(part.text, at)));
  const isSent = (part: Part) => part.kind === "tool" || (!isSilent && (replies === "whole" || part === said[lastAt]));
  return {
    repeatsPost: known.has(last.trim()),
    parts: fresh.filter(isSent),
    unsent: textsIn(fresh.filter((part) => !isSent(part))),
  };
}
