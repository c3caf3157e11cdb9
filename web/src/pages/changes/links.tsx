import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { FileDiff } from "lucide-react";
import { type ReactNode, useCallback, useState } from "react";
import type { ListedMessage } from "../../../../src/http/api/shapes.ts";
import { plural } from "../../ui/format.tsx";
import { LineCounts } from "./line-counts.tsx";
import { fetchChanges, type Scope } from "./queries.ts";

type ChangesLinkProps = Scope & { channel: string; className?: string; children: ReactNode };

export function ChangesLink({ channel, threadId, messageId, ...link }: ChangesLinkProps) {
  return (
    <Link
      to="/chat/$channel/changes/$threadId"
      params={{ channel, threadId }}
      search={{ message: messageId }}
      {...link}
    />
  );
}

/** Leads to the files that the finished turn of a message has changed, if any. It asks once, when it comes into view. */
export function TurnFiles({ turn }: { turn: ListedMessage }) {
  const { id: messageId, threadId, channel, toolCalls } = turn;
  const [isSeen, setSeen] = useState(false);
  const { data } = useQuery({
    // A retry is another turn for the same message, and adds to its calls.
    queryKey: ["turn-files", messageId, toolCalls],
    queryFn: () => fetchChanges({ threadId, messageId }),
    enabled: isSeen,
    staleTime: "static",
  });
  const watch = useCallback((element: HTMLElement) => {
    const observer = new IntersectionObserver((entries) => entries.some((one) => one.isIntersecting) && setSeen(true));
    observer.observe(element.parentElement ?? element);
    return () => observer.disconnect();
  }, []);

  if (!data) return <span ref={watch} hidden />;
  if (data.files.length === 0) return null;
  return (
    <ChangesLink {...{ channel, threadId, messageId }} className="turn-files">
      <FileDiff /> Changed {plural(data.files.length + data.omitted, "file")} <LineCounts files={data.files} />
    </ChangesLink>
  );
}
