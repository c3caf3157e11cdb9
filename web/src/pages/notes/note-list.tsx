import { useInfiniteQuery } from "@tanstack/react-query";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { Fragment, useState } from "react";
import { type Answer, api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useMember } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { Field } from "../../ui/field.tsx";
import { Check, Select } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Badge, Empty, Loaded } from "../../ui/status.tsx";
import { inVault, NOTES, plainPreview, titleOf, useVault } from "./vault.ts";

type ListedNote = Extract<Answer<"GET", typeof NOTES>, unknown[]>[number];

type Filters = Record<string, string | undefined>;

const PAGE = 30;

/** Tandem writes one of these for every message and thread, so they would bury the rest. */
const CHATTER = "agent/message,agent/message/inbound,agent/message/outbound,agent/thread";

export function NoteList() {
  const navigate = useNavigate();
  const search: Filters = { ...useSearch({ strict: false }), deleted: undefined };
  const { vault, names, refetchInterval } = useVault();
  const member = useMember();
  const { tag = "", chats } = search;
  // The address follows a moment later, which would move the caret.
  const [words, setWords] = useState(search.q ?? "");
  const filter = (changes: typeof search) =>
    navigate({ to: "/notes", search: { ...search, ...changes }, replace: true });
  const tags = useApi("/vault/{vault}/api/tags", { path: { vault } }).data ?? [];

  const query = {
    search: words.trim() || undefined,
    ...(words.trim() ? { sort: "relevance", prefix: "true" } : { sort: "updated" }),
    tag: tag || undefined,
    exclude_tag: chats || tag ? undefined : CHATTER,
  };
  const notes = useInfiniteQuery({
    queryKey: ["notes", vault, query],
    async queryFn({ pageParam: offset }) {
      const page = { ...query, include_access: "true", limit: String(PAGE), offset: String(offset) };
      const listed = await api("GET", NOTES, { path: { vault }, query: page });
      return Array.isArray(listed) ? listed : listed.notes;
    },
    // Each page is read again, and a search costs more than a list.
    refetchInterval: ({ state }) => !query.search && state.data?.pages.length === 1 && refetchInterval,
    initialPageParam: 0,
    getNextPageParam: (page, _pages, offset) => (page.length === PAGE ? offset + PAGE : undefined),
    placeholderData: (earlier, asked) => (asked?.queryKey[1] === vault ? earlier : undefined),
    // A note that was written between two pages pushes one onto both.
    select: ({ pages }) => [...new Map(pages.flat().map((note) => [note.id, note])).values()],
  });

  return (
    <>
      <search className="note-filters">
        <Field label="Search">
          <input
            type="search"
            placeholder="Words, or a question"
            value={words}
            onChange={({ target }) => {
              setWords(target.value);
              filter({ q: target.value || undefined });
            }}
          />
        </Field>
        {names.length > 1 && (
          <Field label="Vault">
            <Select
              options={names}
              value={vault}
              onChange={({ target }) => filter({ ...inVault(target.value), tag: undefined })}
            />
          </Field>
        )}
        <Field label="Tag">
          <Select
            options={Object.fromEntries(tags.map(({ name, count }) => [name, `${name} (${count})`]))}
            none="Any"
            value={tag}
            onChange={({ target }) => filter({ tag: target.value || undefined })}
          />
        </Field>
        {!tag && !member && (
          <Check
            checked={chats !== undefined}
            onChange={({ target }) => filter({ chats: target.checked ? "yes" : undefined })}
          >
            Include messages and threads
          </Check>
        )}
      </search>
      <Loaded query={notes}>
        {(found) =>
          found.length === 0 ? (
            <Empty title={query.search || tag ? "No note matches" : "No notes yet"}>
              {query.search || tag
                ? "Try other words, or another tag."
                : "Write one, or ask an agent to remember something."}
            </Empty>
          ) : (
            <div className="card">
              <Items>
                {found.map((note) => (
                  <NoteItem key={note.id} note={note} search={search} />
                ))}
              </Items>
            </div>
          )
        }
      </Loaded>
      {notes.hasNextPage && (
        <Button busy={notes.isFetchingNextPage} onClick={() => notes.fetchNextPage()}>
          Show more notes
        </Button>
      )}
    </>
  );
}

function NoteItem({
  note: { preview = "", passage, matches = [], ...note },
  search,
}: {
  note: ListedNote;
  search: Filters;
}) {
  return (
    <Item
      title={
        <>
          <Link to="/notes/$id" params={{ id: note.id }} search={search}>
            {titleOf(note, preview)}
          </Link>
          {note.access?.isShared && <Badge tone="info">Shared with you</Badge>}
          {note.tags.map((tag) => (
            <Badge key={tag}>{tag}</Badge>
          ))}
        </>
      }
    >
      {passage ? <Passage text={passage} matches={matches} /> : <p className="one-line">{plainPreview(preview)}</p>}
      <p className="soft small">
        {note.path?.includes("/") && `${note.path} · `}
        <Time at={note.updatedAt} />
      </p>
    </Item>
  );
}

function Passage({ text, matches }: { text: string; matches: number[][] }) {
  return (
    <p className="passage">
      {matches.map(([start, end], index) => (
        <Fragment key={start}>
          {text.slice(matches[index - 1]?.[1], start)}
          <mark>{text.slice(start, end)}</mark>
        </Fragment>
      ))}
      {text.slice(matches.at(-1)?.[1])}
    </p>
  );
}
