import "./transcript.css";
import { Fragment, useState } from "react";
import type { Message } from "../../../../../src/core/message.ts";
import type { ListedMessage, PendingApproval } from "../../../../../src/http/api/shapes.ts";
import { Button } from "../../../ui/button.tsx";
import type { History } from "../history.ts";
import type { Place } from "../place.ts";
import { InboundRow, OutboundRow, RequestRow } from "./message.tsx";
import { TimelineDialog } from "./timeline.tsx";

interface TranscriptProps {
  history: History;
  approvals: PendingApproval[];
  place: Place;
  sought?: string;
}

export function Transcript({ history, approvals, place, sought }: TranscriptProps) {
  const { messages, hasEarlier, hasLater, moveTo } = history;
  const [timelineOf, openTimeline] = useState<string>();
  const byId = new Map(messages.map((message) => [message.id, message]));
  const lastReplies = new Map(messages.filter(isReply).map(({ id, inReplyTo }) => [inReplyTo, id]));
  const drawn = new Set(messages.filter(hasToolParts).map(({ inReplyTo }) => inReplyTo));
  /** The number of a message's tool calls, unless its replies have them among their parts. */
  const undrawnCalls = (id = "") => (drawn.has(id) ? undefined : byId.get(id)?.toolCalls);
  function turnEndingAt({ id, direction, inReplyTo = "" }: Message) {
    const turn = byId.get(direction === "inbound" ? id : inReplyTo);
    return turn && turn.state !== "running" && (lastReplies.get(turn.id) ?? turn.id) === id ? turn : undefined;
  }

  // Tandem words these notices for chats that have no cards and no buttons.
  const shownElsewhere = [
    ...approvals.map(({ prompt }) => prompt),
    ...messages.flatMap(({ state, reason }) => (reason && (state === "held" || state === "failed") ? [reason] : [])),
  ];
  const isRepeat = ({ id, sender, text }: Message) =>
    sender === "tandem" && id !== sought && shownElsewhere.some((words) => text.includes(words));

  function rowOf(message: ListedMessage) {
    if (isRepeat(message)) return null;
    if (message.asks && message.id !== sought) return <RequestRow {...message} />;
    const row = { message, openTimeline, isSought: message.id === sought, endsTurn: turnEndingAt(message) };
    return message.direction === "inbound" ? (
      <InboundRow
        {...row}
        showsTools={message.state !== "running" && !lastReplies.has(message.id)}
        linksThread={place.hasThreads && !place.threadId}
      />
    ) : (
      <OutboundRow
        {...row}
        agent={place.agent}
        toolCalls={isReply(message) ? undrawnCalls(message.inReplyTo) : undefined}
      />
    );
  }

  return (
    <>
      {hasEarlier && (
        <Button small variant="quiet" onClick={() => moveTo(messages[0]?.id)}>
          Earlier messages
        </Button>
      )}
      {messages.map((message) => (
        <Fragment key={message.id}>
          {rowOf(message)}
          {message.endsSession && <p className="divider">Started afresh</p>}
        </Fragment>
      ))}
      {hasLater && (
        <Button small variant="quiet" onClick={() => moveTo(messages.at(-1)?.id)}>
          Later messages
        </Button>
      )}
      {timelineOf && <TimelineDialog id={timelineOf} onClose={() => openTimeline(undefined)} />}
    </>
  );
}

const isReply = ({ direction, sender }: Message) => direction === "outbound" && sender !== "tandem";
const hasToolParts = ({ parts = [] }: Message) => parts.some(({ kind }) => kind === "tool");
