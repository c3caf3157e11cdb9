import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { useEffect, useState } from "react";
import { api } from "../../api/client.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Time } from "../../ui/format.tsx";
import { Failure } from "../../ui/status.tsx";
import type { Place } from "./place.ts";

const MAX_HITS = 30;
const PAUSE_MS = 200;

interface Hit {
  id: string;
  text: string;
  threadId?: string;
  ts: string;
}

export function SearchDialog({ place: { channel, hasThreads }, onClose }: { place: Place; onClose(): void }) {
  const [typed, setTyped] = useState("");
  const [search, setSearch] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setSearch(typed.trim()), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);

  const input = { path: { channel }, query: { q: search, limit: MAX_HITS } };
  const { data: hits, error } = useQuery({
    queryKey: ["search", input],
    queryFn: async () => (await api("GET", "/api/channels/{channel}/search", input)).hits,
    enabled: search !== "",
    placeholderData: keepPreviousData,
  });

  return (
    <Dialog title="Search messages" onClose={onClose}>
      <Field label={`Words to find in ${channel}`}>
        <input type="search" maxLength={500} value={typed} onChange={(event) => setTyped(event.target.value)} />
      </Field>
      <Failure error={error} />
      <p className="soft small" role="status">
        {search && hits ? countOf(hits) : 'Whole words. Put a phrase in "quotes".'}
      </p>
      {search && (
        <ul className="hits plain-list">
          {hits?.map(({ id, text, threadId, ts }) => (
            <li key={id}>
              <Link to="." search={{ thread: hasThreads ? threadId : undefined, message: id }} onClick={onClose}>
                <Excerpt text={text} search={search} />
                <span className="soft small">
                  <Time at={ts} />
                </span>
              </Link>
            </li>
          ))}
        </ul>
      )}
    </Dialog>
  );
}

function countOf({ length }: Hit[]): string {
  if (length === MAX_HITS) return `The latest ${MAX_HITS} matches. Add a word to find older ones.`;
  return ["No message has these words.", "1 message"][length] ?? `${length} messages`;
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
