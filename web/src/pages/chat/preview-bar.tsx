import { ExternalLink } from "lucide-react";
import { useApi } from "../../api/hooks.ts";
import { Notice } from "../../ui/status.tsx";

/** A server's end is no event of a turn, so while there is one the list is read again this often. */
const RECHECK_MS = 5000;

/** Links to the web servers that a thread's agent has running. */
export function PreviewBar({ threadId }: { threadId: string }) {
  const path = { id: threadId };
  const previews = useApi("/api/threads/{id}/previews", { path }).data?.previews ?? [];
  useApi("/api/threads/{id}/previews", { path, refetchInterval: RECHECK_MS, enabled: previews.length > 0 });
  const problem = previews.find((one) => one.problem)?.problem;
  if (problem) return <Notice tone="warn">{problem}</Notice>;
  if (previews.length === 0) return null;
  return (
    <div className="row">
      {previews.map(({ port, url }) => (
        <a key={port} className="button small" href={url} target="_blank" rel="noreferrer">
          <ExternalLink /> Open preview{previews.length > 1 && ` of port ${port}`}
        </a>
      ))}
    </div>
  );
}
