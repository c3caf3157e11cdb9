import { useInfiniteQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { Plus } from "lucide-react";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Time } from "../../ui/format.tsx";
import { Failure } from "../../ui/status.tsx";
import { ImportSession } from "./import-session.tsx";
import { NEW_THREAD, type Place, useChatChannels } from "./place.ts";

const PAGE = 40;

interface ThreadListProps {
  place: Place;
  onChoose?(): void;
}

/** Every channel, with the threads of the one that is open. */
export function ThreadList({ place, onChoose }: ThreadListProps) {
  const { channels, error } = useChatChannels();
  return (
    <nav className="thread-list" aria-label="Channels and threads">
      {!channels && <Failure error={error} />}
      <ul className="plain-list">
        {channels?.map(({ name }) => (
          <li key={name}>
            <Link
              className="channel one-line"
              to="/chat/$channel"
              params={{ channel: name }}
              activeOptions={{ exact: place.hasThreads }}
              onClick={onChoose}
            >
              {name}
            </Link>
            {name === place.channel && place.hasThreads && <Threads place={place} onChoose={onChoose} />}
            {name === place.channel && place.canImport && <ImportSession place={place} onImported={onChoose} />}
          </li>
        ))}
      </ul>
    </nav>
  );
}

function Threads({ place: { channel, opensThreads }, onChoose }: ThreadListProps) {
  const pages = useInfiniteQuery({
    queryKey: ["/api/threads", channel],
    queryFn: ({ pageParam: offset }) => api("GET", "/api/threads", { query: { channel, offset, limit: PAGE } }),
    initialPageParam: 0,
    getNextPageParam: ({ threads }, _all, offset) => (threads.length === PAGE ? offset + PAGE : undefined),
  });
  // A thread that becomes active between two reads is on both pages.
  const threads = new Map(pages.data?.pages.flatMap((page) => page.threads).map((thread) => [thread.id, thread]));
  const approvals = useApi("/api/approvals").data?.approvals ?? [];
  const activityOf = (id: string) =>
    approvals.some(({ threadId }) => threadId === id) ? "Waiting for you" : "Working";
  const link = { to: "/chat/$channel", params: { channel }, onClick: onChoose } as const;
  return (
    <ul className="threads plain-list">
      {opensThreads && (
        <li>
          <Link {...link} search={{ thread: NEW_THREAD }} className="new-thread">
            <Plus /> New thread
          </Link>
        </li>
      )}
      {[...threads.values()].map(({ id, title, status, lastTurnAt, startedAt }) => (
        <li key={id}>
          <Link {...link} search={{ thread: id }}>
            <span className="one-line">{title}</span>
            <span className="soft small">
              {status === "working" ? activityOf(id) : <Time at={lastTurnAt ?? startedAt} />}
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
