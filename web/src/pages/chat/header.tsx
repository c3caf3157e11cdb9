import { Link } from "@tanstack/react-router";
import { Brain, Ellipsis, FileDiff, PanelLeft, Plug } from "lucide-react";
import { useState } from "react";
import { useUnread } from "../../api/unread.ts";
import { useMember } from "../../api/viewer.ts";
import { IconButton } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { formatCost } from "../../ui/format.tsx";
import { useTitle } from "../../ui/page.tsx";
import { ChangesLink } from "../changes/links.tsx";
import { SessionsLink } from "../sessions/link.tsx";
import type { Place } from "./place.ts";
import { ThreadDialog } from "./thread-dialog.tsx";
import { ThreadList } from "./thread-list.tsx";

export function ChatHeader({ place }: { place: Place }) {
  const { channel, thread, isNew, hasThreads, threadId } = place;
  const [dialog, setDialog] = useState<"threads" | "thread">();
  const close = () => setDialog(undefined);
  const title = isNew ? "New thread" : (thread?.title ?? channel);
  const isShared = useMember()?.channels.find(({ name }) => name === channel)?.isShared;
  const hasUnread = Boolean(useUnread()?.length);
  const facts = [
    isShared && "Memory shared with others",
    title !== channel && channel,
    hasThreads && !threadId && !isNew && "Messages of all threads",
    thread?.archived && "Archived",
    thread?.model,
    thread?.effort && `${thread.effort} effort`,
    thread?.turnCount && `${thread.turnCount} ${thread.turnCount === 1 ? "turn" : "turns"}`,
    thread?.usage.costUsd && formatCost(thread.usage.costUsd),
    thread?.context && `Context ${Math.ceil((100 * thread.context.tokens) / thread.context.limit)}% full`,
  ];
  useTitle(title);
  return (
    <header className="title-bar chat-header">
      <IconButton className="narrow-only" label="Channels and threads" onClick={() => setDialog("threads")}>
        <PanelLeft />
        {hasUnread && <span className="unread" />}
      </IconButton>
      <div>
        <h1 className="one-line">{title}</h1>
        <p className="soft small one-line">{facts.filter(Boolean).join(" · ")}</p>
      </div>
      {thread && thread.status !== "new" && (
        <ChangesLink channel={channel} threadId={thread.id} className="button small quiet changes-link">
          <FileDiff className="narrow-only" /> <span>Changes</span>
        </ChangesLink>
      )}
      <SessionsLink
        channel={channel}
        className="button quiet icon"
        aria-label="Attached sessions"
        title="Attached sessions"
      >
        <Plug />
      </SessionsLink>
      <Link
        to="/memory/$channel"
        params={{ channel }}
        search={{ person: thread?.audience.startsWith("group_") ? thread.audience : undefined }}
        className="button quiet icon"
        aria-label="Memory"
        title="Memory"
      >
        <Brain />
      </Link>
      {thread && (
        <IconButton label="Thread options" onClick={() => setDialog("thread")}>
          <Ellipsis />
        </IconButton>
      )}
      {dialog === "threads" && (
        <Dialog title="Channels and threads" isMenu onClose={close}>
          <ThreadList place={place} onChoose={close} />
        </Dialog>
      )}

      {dialog === "thread" && thread && <ThreadDialog thread={thread} onClose={close} />}
    </header>
  );
}
