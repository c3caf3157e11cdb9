import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { useEffect, useState } from "react";
import { api } from "../../api/client.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { plural, Time } from "../../ui/format.tsx";
import { Failure } from "../../ui/status.tsx";
import { linkToThread, titleOf } from "./thread-link.ts";

const MAX_HITS = 30;
const PAUSE_MS = 200;

export function SearchDialog({ onClose, onChoose }: { onClose(): void; onChoose?(): void }) {
  const [typed, setTyped] = useState("");
  const [search, setSearch] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setSearch(typed.trim()), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);

  const input = { query: { q: search, limit: MAX_HITS } };
  const { data, error } = useQuery({
    queryKey: ["search", input],
    queryFn: () => api("GET", "/api/search", input),
    enabled: search !== "",
    placeholderData: keepPreviousData,
  });

  function leave() {
    onClose();
    onChoose?.();
  }

  return (
    <Dialog title="Search messages" onClose={onClose}>
      <Field label="Words in any message or title">
        <input type="search" maxLength={500} value={typed} onChange={(event) => setTyped(event.target.value)} />
      </Field>
      <Failure error={error} />
      <p className="soft small" role="status">
        {search && data ? countOf(data.hits.length, data.threads.length) : 'Whole words. Put a phrase in "quotes".'}
      </p>
      {search && (
        <ul className="hits plain-list">
          {data?.threads.map((thread) => (
            <li key={thread.id}>
              <Link {...linkToThread(thread)} onClick={leave}>
                <strong>
                  <Excerpt text={titleOf(thread)} search={search} />
                </strong>
                <span className="soft small">A thread with {thread.channel}</span>
              </Link>
            </li>
          ))}
          {data?.hits.map(({ id, text, channel, threadId, isPosted, ts }) => (
            <li key={id}>
              <Link
                to="/chat/$channel"
                params={{ channel }}
                search={{ thread: isPosted ? undefined : threadId, message: id }}
                onClick={leave}
              >
                <Excerpt text={plainText(text)} search={search} />
                <span className="soft small">
                  {channel} · <Time at={ts} />
                </span>
              </Link>
            </li>
          ))}
        </ul>
      )}
    </Dialog>
  );
}

/** Leaves out the fences around code, and the commands with which a chat app answers a request. */
const plainText = (text: string) => text.replace(/\n\nAnswer `\/allow .*$/, "").replace(/^`{3,}\w*$/gm, "");

function countOf(messages: number, threads: number): string {
  if (messages === MAX_HITS) return `The latest ${MAX_HITS} matches. Add a word to find older ones.`;
  const found = [threads > 0 && plural(threads, "thread"), messages > 0 && plural(messages, "message")];
  return found.filter(Boolean).join(" and ") || "Nothing has these words.";
}

/** The text around the first word of the search. The vault also finds other forms of a word, which go unmarked. */
function Excerpt({ text, search }: { text: string; search: string }) {
  const found = new RegExp(/[\p{L}\p{N}]+/u.exec(search)?.[0] ?? "^", "iu").exec(text);
  const at = found?.index ?? 0;
  const end = at + (found?.[0].length ?? 0);
  const from = Math.max(at - 50, 0);
  return (
    <span>
      {from > 0 && "…"}
      {text.slice(from, at)}
      <mark>{text.slice(at, end)}</mark>
      {text.slice(end, end + 100)}
      {text.length > end + 100 && "…"}
    </span>
  );
}
