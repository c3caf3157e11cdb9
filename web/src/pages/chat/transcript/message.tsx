import { Link } from "@tanstack/react-router";
import { History } from "lucide-react";
import { memo } from "react";
import { parseCommand, withoutShellAlternatives } from "../../../../../src/core/commands.ts";
import type { ListedMessage } from "../../../../../src/http/api/shapes.ts";
import { api } from "../../../api/client.ts";
import { useAction } from "../../../api/hooks.ts";
import { useCanWrite, useSelf } from "../../../api/viewer.ts";
import { Button, IconButton } from "../../../ui/button.tsx";
import { CodeBlock } from "../../../ui/code-block.tsx";
import { CopyButton } from "../../../ui/copy-button.tsx";
import { formatCost, Time } from "../../../ui/format.tsx";
import { Markdown } from "../../../ui/markdown.tsx";
import { onScreen } from "../../../ui/on-screen.ts";
import { Badge, Failure, Notice } from "../../../ui/status.tsx";
import { toolName } from "../../../ui/tool-input.tsx";
import { TurnFiles } from "../../changes/links.tsx";
import { Files } from "./files.tsx";
import { Fold } from "./fold.tsx";
import { Parts } from "./parts.tsx";
import { Reason } from "./reason.tsx";
import { CALLBACK_TAG, splitUntrusted, useSender, YOU } from "./senders.ts";
import { STATES } from "./states.ts";
import { FoldedTools } from "./tools.tsx";
import { TurnNotes } from "./turn-notes.tsx";

interface Row {
  message: ListedMessage;
  isSought: boolean;
  /** The message whose turn is over, if this is the last row of that turn. */
  endsTurn?: ListedMessage;
  openTimeline(inboundId: string): void;
}

const rowAttributes = ({ message, isSought }: Row) => ({
  "data-id": message.id,
  "aria-current": isSought || undefined,
  tabIndex: isSought ? -1 : undefined,
});

export const InboundRow = memo(function InboundRow(row: Row & { showsTools: boolean; linksThread: boolean }) {
  const { id, channel, ts, threadId, state = "queued", reason, why, usage, files, toolCalls } = row.message;
  const { text: typed, data } = splitUntrusted(row.message);
  const steering = row.message.steers ? parseCommand(typed)?.argument : undefined;
  const text = steering ?? typed;
  const { words, tone, action } = STATES[state];
  const { name, isAgent } = useSender(row.message);
  const canWrite = useCanWrite(channel);
  return (
    <article className="message inbound" {...rowAttributes(row)}>
      <p className={name === YOU ? "visually-hidden" : "sender"}>{name}</p>
      {text && !isAgent && <p className="bubble">{text}</p>}
      {text && isAgent && (
        <div className="bubble from-agent">
          <Markdown text={text.replace(CALLBACK_TAG, "")} />
        </div>
      )}
      {data && (
        <Fold summary="Untrusted data">
          <CodeBlock code={data} />
        </Fold>
      )}
      <Files files={files} />
      <div className="meta">
        <Time at={ts} />
        {steering && <Badge tone="info">Steering</Badge>}
        {state === "answered" ? <span>{words}</span> : <Badge tone={tone}>{words}</Badge>}
        {usage && <span>{formatCost(usage.costUsd)}</span>}
        {row.linksThread && (
          <Link to="." search={{ thread: threadId }}>
            Open thread
          </Link>
        )}
        {action && canWrite && !why?.wouldFailAgain && <Action id={id} action={action} />}
        <TimelineButton onClick={() => row.openTimeline(id)} />
      </div>
      {reason && tone !== "plain" && (
        <Notice tone={tone}>
          <Reason {...{ reason, why, channel, threadId }} />
        </Notice>
      )}
      {reason && tone === "plain" && (
        <div className="soft small">
          <Reason {...{ reason, why, channel, threadId }} />
        </div>
      )}
      {row.showsTools && toolCalls && <FoldedTools id={id} count={toolCalls} />}
      {row.endsTurn && <TurnChanges turn={row.endsTurn} />}
    </article>
  );
});

/** A notice of a hold or a failure has its buttons at the message that it is about. Any other may quote a command. */
function textOnScreen({ text, sender, hasPassed, request }: ListedMessage): string {
  if (hasPassed !== undefined) return onScreen(text);
  return sender === "tandem" && !request ? withoutShellAlternatives(text) : text;
}

export const OutboundRow = memo(function OutboundRow(row: Row & { agent: string; toolCalls?: number }) {
  const { sender, ts, inReplyTo, files, parts, partial, hasPassed } = row.message;
  const text = textOnScreen(row.message);
  const name = sender === "session" ? row.agent : sender === "tandem" ? "Tandem" : sender;
  return (
    <article className={`message outbound ${sender === "tandem" ? "from-tandem" : ""}`} {...rowAttributes(row)}>
      <p className="sender">{name}</p>
      {inReplyTo && row.toolCalls && <FoldedTools id={inReplyTo} count={row.toolCalls} />}
      {parts ? <Parts parts={parts} timelineOf={inReplyTo} /> : <Markdown text={text} />}
      <Files files={files} />
      {row.endsTurn && <TurnChanges turn={row.endsTurn} />}
      <div className="meta">
        <Time at={ts} />
        {hasPassed && <Badge tone="good">This is over</Badge>}
        {partial && <Badge tone="plain">Unfinished</Badge>}
        <CopyButton text={text} label="Copy message" />
        {inReplyTo && <TimelineButton onClick={() => row.openTimeline(inReplyTo)} />}
      </div>
    </article>
  );
});

/** An approval or a question that is over, and how it ended. */
export function RequestRow({ text, request }: ListedMessage) {
  const self = useSelf();
  const [opening = "", ...rest] = text.split("\n\n");
  return (
    <Fold
      summary={<span className="one-line">{request ? outcomeOf(request, self?.name) : opening.replace(/:$/, "")}</span>}
    >
      <Markdown text={rest.filter((paragraph) => !/^Answer (with |`\/allow)/.test(paragraph)).join("\n\n")} />
    </Fold>
  );
}

function outcomeOf(
  { agent, tool, state, decidedBy = "Someone" }: NonNullable<ListedMessage["request"]>,
  self?: string,
): string {
  const isQuestion = tool === "AskUserQuestion";
  const what = isQuestion ? `${agent}’s question` : `${agent}’s use of ${toolName(tool)}`;
  if (state === "pending") return `Waiting: ${what}`;
  if (state === "expired") return `Not answered: ${what}`;
  const verb = isQuestion ? { allowed: "answered", denied: "skipped" }[state] : state;
  return `${decidedBy === self ? YOU : decidedBy} ${verb} ${what}`;
}

function TurnChanges({ turn }: { turn: ListedMessage }) {
  return (
    <>
      {turn.toolCalls && <TurnFiles turn={turn} />}
      {turn.notesChanged && <TurnNotes id={turn.id} count={turn.notesChanged} />}
    </>
  );
}

function TimelineButton({ onClick }: { onClick(): void }) {
  return (
    <IconButton small label="Timeline" onClick={onClick}>
      <History />
    </IconButton>
  );
}

function Action({ id, action }: { id: string; action: "cancel" | "retry" }) {
  const { mutate, isPending, error } = useAction(() => api("POST", `/api/messages/{id}/${action}`, { path: { id } }));
  return (
    <>
      <Button small busy={isPending} onClick={() => mutate()}>
        {action === "cancel" ? "Cancel" : "Retry"}
      </Button>
      <Failure error={error} />
    </>
  );
}
