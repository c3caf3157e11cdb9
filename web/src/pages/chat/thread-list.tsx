import { useInfiniteQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { Plus, Search } from "lucide-react";
import { useState } from "react";
import type { Thread } from "../../../../src/core/message.ts";
import { api, isUnreachable } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useUnread } from "../../api/unread.ts";
import { Button, IconButton } from "../../ui/button.tsx";
import { ActionButton } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Failure } from "../../ui/status.tsx";
import { ImportSession } from "./import-session.tsx";
import { NEW_THREAD, type Place, useChatChannels } from "./place.ts";
import { SearchDialog } from "./search.tsx";
import { linkToThread, titleOf } from "./thread-link.ts";

const PAGE = 40;
const UNREAD_MARK = <span className="unread" role="img" aria-label="Unread" />;

interface ThreadListProps {
  place: Place;
  onChoose?(): void;
}

/** Every channel, and the recent threads of them all. */
export function ThreadList({ place, onChoose }: ThreadListProps) {
  const { channels, error } = useChatChannels();
  const unread = useUnread() ?? [];
  const [isSearching, setSearching] = useState(false);
  const [archived, setArchived] = useState(false);
  return (
    <nav className="thread-list" aria-label="Channels and threads">
      <div className="list-actions">
        {place.canOpenThread && (
          <Link
            className="button"
            to="/chat/$channel"
            params={{ channel: place.channel }}
            search={{ thread: NEW_THREAD }}
            onClick={onChoose}
          >
            <Plus /> New thread
          </Link>
        )}
        <IconButton label="Search messages" onClick={() => setSearching(true)}>
          <Search />
        </IconButton>
      </div>
      {!channels && !isUnreachable(error) && <Failure error={error} />}
      <ul className="plain-list">
        {channels?.map(({ name }) => (
          <li key={name}>
            <Link
              className="channel"
              to="/chat/$channel"
              params={{ channel: name }}
              activeOptions={{ includeSearch: false }}
              onClick={onChoose}
            >
              <span className="one-line">{name}</span>
              {unread.some(({ channel, threadId }) => channel === name && !threadId) && UNREAD_MARK}
            </Link>
          </li>
        ))}
      </ul>
      <div className="list-heading">
        <strong>{archived ? "Archived" : "Recent"}</strong>
        <Button small variant="quiet" onClick={() => setArchived(!archived)}>
          {archived ? "Show recent" : "Show archived"}
        </Button>
      </div>
      <Threads {...{ place, archived, onChoose }} />
      {unread.length > 1 && (
        <ActionButton small variant="quiet" action={() => api("POST", "/api/unread/clear", { body: {} })}>
          Mark all as read
        </ActionButton>
      )}
      {place.canImport && <ImportSession place={place} onImported={onChoose} />}
      {isSearching && <SearchDialog onClose={() => setSearching(false)} onChoose={onChoose} />}
    </nav>
  );
}

function Threads({ place, archived, onChoose }: ThreadListProps & { archived: boolean }) {
  const pages = useInfiniteQuery({
    queryKey: ["/api/threads", archived ? "archived" : "recent"],
    queryFn: ({ pageParam: offset }) =>
      api("GET", "/api/threads", { query: { archived: String(archived), offset, limit: PAGE } }),
    initialPageParam: 0,
    getNextPageParam: ({ threads }, _all, offset) => (threads.length === PAGE ? offset + PAGE : undefined),
    // Only the open channel's turns come as events.
    refetchInterval: 10_000,
  });
  // A thread that becomes active between two reads is on both pages.
  const threads = new Map(pages.data?.pages.flatMap((page) => page.threads).map((thread) => [thread.id, thread]));
  const approvals = useApi("/api/approvals").data?.approvals ?? [];
  const unread = useUnread() ?? [];
  const isUnread = ({ id, channel, isMain }: Thread) =>
    unread.some((one) => one.channel === channel && one.threadId === (isMain ? undefined : id));

  function activityOf({ id, status, lastTurnAt, startedAt }: Thread) {
    if (approvals.some(({ threadId }) => threadId === id)) return "Waiting for you";
    return status === "working" ? "Working" : <Time at={lastTurnAt ?? startedAt} />;
  }

  if (pages.isSuccess && threads.size === 0) return <p className="soft small no-threads">None yet.</p>;
  return (
    <ul className="threads plain-list">
      {[...threads.values()].map((thread) => (
        <li key={thread.id} className={thread.id === place.thread?.id ? "current" : undefined}>
          <Link {...linkToThread(thread)} activeOptions={{ exact: true }} onClick={onChoose}>
            <span className="one-line">{titleOf(thread)}</span>
            {isUnread(thread) && UNREAD_MARK}
            <span className="soft small one-line">
              {thread.channel} · {activityOf(thread)}
            </span>
          </Link>
        </li>
      ))}
      {pages.hasNextPage && (
        <li>
          <Button small variant="quiet" busy={pages.isFetchingNextPage} onClick={() => pages.fetchNextPage()}>
            Older threads
          </Button>
        </li>
      )}
    </ul>
  );
}
