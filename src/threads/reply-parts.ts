import type { AgentSpec } from "../model/agent.ts";
import { finalText, type Part, textsIn } from "../model/answer.ts";
import { meansSilence } from "../model/silence.ts";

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
  const isSilent = mayBeSilent && meansSilence(last);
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
