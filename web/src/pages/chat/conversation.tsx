import { Link, useLocation, useNavigate } from "@tanstack/react-router";
import { ArrowDown } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { ApiError, isUnreachable } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { ApprovalCard } from "../../ui/approval-card.tsx";
import { Button } from "../../ui/button.tsx";
import { Empty, Failure, Loading, Notice } from "../../ui/status.tsx";
import { Composer } from "./composer/composer.tsx";
import { useDraft } from "./composer/draft.ts";
import { useHistory } from "./history.ts";
import type { Live } from "./live.ts";
import { useOutbox } from "./outbox/provider.tsx";
import { UnsentRow, useUnsent } from "./outbox/unsent.tsx";
import { NEW_THREAD, type Place } from "./place.ts";
import { PlanBar } from "./plan-bar.tsx";
import { PreviewBar } from "./preview-bar.tsx";
import { useMarkRead } from "./reading.ts";
import { useScrolling } from "./scrolling.ts";
import { LiveReply } from "./transcript/live-reply.tsx";
import { Transcript } from "./transcript/transcript.tsx";

interface ConversationProps {
  place: Place;
  live: Live;
  /** The id of a message to open at. */
  sought?: string;
}

export function Conversation({ place, live, sought }: ConversationProps) {
  const { channel, agent, threadId, isNew } = place;
  const navigate = useNavigate();
  const history = useHistory(place, sought);
  const { ref, onScroll, isAway, toLatest } = useScrolling(history, sought);
  const { messages, hasLater, open } = history;
  const error = place.error ?? history.error;
  const isUnknown = place.exists === false && error instanceof ApiError && error.code === "unknown_channel";

  const draft = useDraft(place);
  const outbox = useOutbox();
  const visit = useLocation().state.key;
  const unsent = useUnsent(place, messages);
  useMarkRead(place, messages);
  const pending = useApi("/api/approvals", { refetchInterval: 15_000 });
  const approvals = (pending.data?.approvals ?? []).filter(
    (one) =>
      open.some(({ id }) => id === one.messageId) ||
      (one.channel === channel &&
        !threadId &&
        !isNew &&
        (!place.isMain || messages.some(({ asks, text }) => asks && text.includes(one.prompt)))),
  );
  // From the same read as the replies, so that a reply never shows twice.
  const running = messages.filter(({ state }) => state === "running");
  // A message that has joined a running turn has a reply of its own only once Claude speaks to it.
  const turns = running.filter(
    (one) => one === running.find(({ threadId }) => threadId === one.threadId) || live.streams[one.id]?.parts.length,
  );

  // The page follows a message into the thread that it has opened. That it has may be known only after it was sent.
  const [sentTo, setSentTo] = useState<string>();
  const follow = useEffectEvent((thread: string) => {
    draft.moveTo(thread);
    navigate({ to: ".", search: { thread }, replace: isNew });
  });
  useEffect(() => {
    if (sentTo && place.opens) follow(sentTo);
  }, [sentTo, place.opens]);

  function send(steers?: string) {
    const { page, writesTo, mayOpen } = place;
    const opens = mayOpen ? `${channel} ${visit}` : undefined;
    const message = steers
      ? { text: `/steer ${draft.text}`, threadId: steers }
      : { text: draft.text, threadId: writesTo, newThread: isNew || undefined, opens };
    outbox.add({ ...message, channel, page, after: messages.at(-1)?.id }, draft.attachments, (thread) => {
      if (mayOpen && !steers) setSentTo(thread);
    });
    draft.clear();
    toLatest();
  }

  return (
    <>
      <div
        ref={ref}
        className="transcript"
        role="log"
        aria-label="Messages"
        aria-live={isAway ? "off" : "polite"}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        tabIndex={0}
        onScroll={onScroll}
      >
        <div className="chat-column">
          {history.isLoading && <Loading />}
          {messages.length + unsent.length === 0 && !history.isLoading && !error && place.canWrite && (
            <Empty title={isNew ? "A new thread" : `Say hello to ${agent}`}>
              <p>Ask a question, hand over a task or drop in a file. You can close this page while it works.</p>
            </Empty>
          )}
          <Transcript {...{ history, approvals, place, sought }} />
          {turns.map((message) => (
            <LiveReply
              key={message.id}
              messageId={message.id}
              agent={agent}
              parts={live.streams[message.id]?.parts}
              isWaiting={approvals.some(({ messageId }) => messageId === message.id)}
            />
          ))}
          {!hasLater && approvals.map((approval) => <ApprovalCard key={approval.id} approval={approval} />)}
          {!hasLater && unsent.map((message) => <UnsentRow key={message.id} message={message} draft={draft} />)}
        </div>
      </div>
      <div className="chat-foot chat-column">
        {isAway && (
          <Button small className="to-latest" onClick={toLatest}>
            <ArrowDown /> Latest
          </Button>
        )}
        {live.isCutOff || isUnreachable(error) ? (
          <Notice tone="warn">
            The connection to Tandem is lost. Reconnecting… What you write is sent once it is back.
          </Notice>
        ) : (
          !isUnknown && !place.isDeleted && <Failure error={error} />
        )}
        {place.isDeleted && (
          <Notice>
            This thread has been deleted.{" "}
            <Link className="button small" to="." search={{ thread: place.canOpenThread ? NEW_THREAD : undefined }}>
              {place.canOpenThread ? "Start a new one" : `Go to ${channel}`}
            </Link>
          </Notice>
        )}
        {!place.canWrite && <Notice>You can read this chat, but not write in it. The owner can change that.</Notice>}
        {place.canWrite && place.exists === false && <Gone channel={place.channel} hasMessages={!isUnknown} />}
        {place.canWrite && place.lacksThread && place.hasThreads && (
          <Notice>Open one of your threads to write in it.</Notice>
        )}
        {place.canWrite && place.thread && <PreviewBar threadId={place.thread.id} />}
        {place.canWrite && place.thread?.planning && <PlanBar thread={place.thread} isBusy={open.length > 0} />}
        {place.canWrite && !place.lacksThread && !place.isDeleted && (
          <Composer place={place} open={open} takesFocus={!sought} draft={draft} onSend={send} />
        )}
      </div>
    </>
  );
}

/** Says what has become of a channel that is no longer there. */
function Gone({ channel, hasMessages }: { channel: string; hasMessages: boolean }) {
  const { data, error } = useApi("/api/former-names/{name}", { path: { name: channel } });
  if (!data) return <Failure error={error} />;
  const { renamedTo, removedAs } = data;
  const lastName = renamedTo ?? removedAs;
  if (!lastName) {
    const removed = "This channel has been removed. Its messages are kept.";
    return <Notice>{hasMessages ? removed : `No agent or channel is named ${channel}.`}</Notice>;
  }
  return (
    <Notice>
      {renamedTo ? "This agent has been renamed." : "This agent was renamed, and then removed."}{" "}
      <Link to="/chat/$channel" params={{ channel: lastName }}>
        {renamedTo ? `Go on with ${renamedTo}` : "Read its messages"}
      </Link>
    </Notice>
  );
}
