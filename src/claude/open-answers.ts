import type { Answer, SaidPart, TurnFailure } from "../core/ports/turn.ts";
import type { Tasks } from "./tasks.ts";

/** A message in a turn: what has not been stored of its answer yet, and why its latest try failed, if it did. */
export type OpenAnswer = Answer & { failure?: TurnFailure; retries: number };

/** Keeps the answers to the messages of one turn apart, and knows when each is complete. */
export function createOpenAnswers(tasks: Tasks, firstMessageId: string) {
  /** The messages that have had no result yet, by the uuid that the CLI knows them under. */
  const unanswered = new Map<string, string>();
  const answers = new Map<string | undefined, OpenAnswer>();
  let lastSpokenTo: string | undefined;

  const find = (messageId?: string) => (answers.get(messageId)?.isComplete ? undefined : answers.get(messageId));
  const isUnanswered = (messageId: string) => unanswered.values().some((id) => id === messageId);

  return {
    /** Undefined unless the message is part of this turn, and its answer is not complete. */
    find,
    messageOf: (uuid?: string) => unanswered.get(uuid ?? ""),
    uuidOf: (messageId: string) => unanswered.entries().find(([, id]) => id === messageId)?.[0],
    hasUnanswered: () => unanswered.size > 0,
    areComplete: () => answers.values().every(({ isComplete }) => isComplete),

    sent(uuid: string, messageId: string): void {
      unanswered.set(uuid, messageId);
      if (!answers.has(messageId)) answers.set(messageId, { messageId, parts: [], isComplete: false, retries: 0 });
    },

    /** The CLI has dropped a message that Claude never read. */
    forget(uuid: string): void {
      answers.delete(unanswered.get(uuid));
      unanswered.delete(uuid);
    },

    /** A turn of the CLI for `answer` has ended. Any other message among `uuids` steered it. */
    record(answer: OpenAnswer, uuids: string[], parts: SaidPart[], how: { failure?: TurnFailure; isPaused: boolean }) {
      const { messageId } = answer;
      for (const uuid of uuids) {
        const other = find(unanswered.get(uuid));
        unanswered.delete(uuid);
        if (other && other !== answer) Object.assign(other, { isComplete: true, joined: messageId });
      }
      const endedNormally = !how.failure && !how.isPaused;
      answer.parts.push(
        ...parts.map((part, at) => (endedNormally && at === parts.length - 1 ? { ...part, isLast: true } : part)),
      );
      answer.failure = how.failure;
      answer.isComplete = endedNormally && !tasks.isAwaitedBy(messageId) && !isUnanswered(messageId);
      if (endedNormally) lastSpokenTo = messageId;
    },

    /** The CLI has nothing more to say. Completes every answer that has not failed, and gives the first that has. */
    finish(): OpenAnswer | undefined {
      const open = [...answers.values()].filter(({ isComplete }) => !isComplete);
      for (const answer of open.filter(({ failure }) => !failure)) {
        answer.isComplete = true;
        if (tasks.hasUnreportedSubagent(answer.messageId) && lastSpokenTo !== answer.messageId)
          answer.reportedIn = lastSpokenTo;
      }
      return open.find(({ failure }) => failure);
    },

    /** Gives what there is of each answer, to be stored, and forgets the complete ones. */
    take(): Answer[] {
      const taken = [...answers.values()].map((answer) => ({ ...answer, parts: answer.parts.splice(0) }));
      for (const { messageId, isComplete } of taken) if (isComplete) answers.delete(messageId);
      // Claude may not have read a later message to which it has said nothing, so the next attempt gets that in full.
      return taken.filter((one) => one.isComplete || one.parts.length > 0 || one.messageId === firstMessageId);
    },
  };
}
