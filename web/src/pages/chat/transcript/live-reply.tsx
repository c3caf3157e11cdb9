import { useDeferredValue } from "react";
import type { Part } from "../../../../../src/core/message.ts";
import { Parts } from "./parts.tsx";

const NONE: Part[] = [];

interface LiveReplyProps {
  /** The inbound message that is being answered. */
  messageId: string;
  agent: string;
  parts?: Part[];
  isWaiting: boolean;
}

export function LiveReply({ messageId, agent, parts = NONE, isWaiting }: LiveReplyProps) {
  return (
    <article className="message outbound" aria-label="Reply under way" aria-live="off">
      <p className="sender">{agent}</p>
      <Parts parts={useDeferredValue(parts)} timelineOf={messageId} isLive />
      <p className="meta">
        <span className="pulse" />
        {isWaiting ? "Waiting for you" : "Working"}
      </p>
    </article>
  );
}
