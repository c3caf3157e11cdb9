import "./changes.css";
import { useQueryClient } from "@tanstack/react-query";
import { Link, useParams, useSearch } from "@tanstack/react-router";
import { ArrowLeft, RefreshCw } from "lucide-react";
import { useMemo } from "react";
import { IconButton } from "../../ui/button.tsx";
import { useTitle } from "../../ui/page.tsx";
import { Loaded } from "../../ui/status.tsx";
import { type Scope, useReview } from "./queries.ts";
import { Review } from "./review.tsx";

/** What a thread has changed in files, or with `?message=` what one of its turns has. */
export function ChangesPage() {
  const { channel, threadId } = useParams({ from: "/chat/$channel/changes/$threadId" });
  const { message: messageId } = useSearch({ strict: false });
  const scope = useMemo<Scope>(() => ({ threadId, messageId }), [threadId, messageId]);
  const review = useReview(scope);
  const client = useQueryClient();
  const refresh = () => client.invalidateQueries({}, { cancelRefetch: false });
  const title = messageId ? "Changes of one turn" : "Changes";
  useTitle(title);
  return (
    <div className="changes">
      <header className="title-bar">
        <Link
          to="/chat/$channel"
          params={{ channel }}
          search={{ thread: threadId, message: messageId }}
          activeOptions={{ exact: true }}
          className="button quiet icon"
          aria-label="Back to the chat"
          title="Back to the chat"
        >
          <ArrowLeft />
        </Link>
        <div>
          <h1 className="one-line">{title}</h1>
          <p className="soft small one-line">{review.data?.thread.title ?? channel}</p>
        </div>
        <IconButton label="Refresh" busy={review.isFetching} onClick={refresh}>
          <RefreshCw />
        </IconButton>
      </header>
      <Loaded query={review}>
        {(read) => <Review key={`${threadId}/${messageId}`} {...read} {...{ scope, refresh }} />}
      </Loaded>
    </div>
  );
}
