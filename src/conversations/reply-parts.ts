import type { AgentSpec } from "../core/agent.ts";
import { finalText, isText, type Part, type TextPart, textsIn } from "../core/message.ts";
import type { SaidPart } from "../core/ports/turn.ts";
import { meansSilence } from "../core/silence.ts";

export interface ReplyRules {
  replies: AgentSpec["replies"];
  /** Whether `NO_REPLY` counts. A person who waits for an answer gets it as text. */
  mayBeSilent: boolean;
  /** The texts that the agent has already posted to this chat, for this message. */
  posted: string[];
}

/**
 * Splits what Claude said into the parts of its reply, and the texts that go to the timeline alone. Repeats go nowhere.
 * `repeatsPost` says that its last words are among those already posted.
 */
export function selectReply(said: SaidPart[], { replies, mayBeSilent, posted }: ReplyRules) {
  const rounds = roundsIn(said);
  const isSilent = (round: Part[]) => mayBeSilent && meansSilence(finalText(round));
  // If none of the reports on subagents has anything to say, what announced them is not worth sending either.
  const reports = rounds.slice(1);
  const spoken = reports.length > 0 && reports.every(isSilent) ? [] : rounds.filter((round) => !isSilent(round));
  const wanted = spoken.flatMap((round) =>
    replies === "final" ? round.filter(isText).slice(-1) : round.filter(isText),
  );

  const last = wanted.at(-1);
  const known = new Set(posted.map((text) => text.trim()));
  const isRepeat = (part: TextPart) =>
    known.has(part.text.trim()) || (part !== last && part.text.trim() === last?.text.trim());
  const fresh = rounds.flat().filter((part) => part.kind === "tool" || (isText(part) && !isRepeat(part)));
  const isSent = (part: Part) => part.kind === "tool" || wanted.includes(part);
  return {
    parts: fresh.filter(isSent),
    unsent: textsIn(fresh.filter((part) => !isSent(part))),
    repeatsPost: last !== undefined && known.has(last.text.trim()),
  };
}

/** What Claude said before it first stopped, and then what it said each time that a subagent ended. */
function roundsIn(said: SaidPart[]): Part[][] {
  const rounds: Part[][] = [[]];
  for (const { isLast, ...part } of said) {
    rounds.at(-1)?.push(part);
    if (isLast) rounds.push([]);
  }
  return rounds.filter((round) => round.length > 0);
}
