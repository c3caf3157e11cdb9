import { Link, useLocation } from "@tanstack/react-router";
import { Fragment, type ReactNode, useCallback, useEffect, useRef } from "react";
import { useApi } from "../../api/hooks.ts";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { type LocalLink, LocalLinks, Markdown, TextWithLinks } from "../../ui/markdown.tsx";
import { Card } from "../../ui/page.tsx";
import { Failure } from "../../ui/status.tsx";
import { FilesCard } from "./files.tsx";
import { NoteLink } from "./note-link.tsx";
import { LINKS, type NoteLinks, plainPreview, type ShownNote, titleOf, useVault } from "./vault.ts";

export function NoteView({ note }: { note: ShownNote }) {
  const { vault, here, refetchInterval } = useVault();
  const { data: links, error } = useApi(LINKS, { path: { vault, ref: note.id }, refetchInterval });
  const showLink = useCallback((link: LocalLink) => <NoteLink {...link} links={links} />, [links]);
  const properties = Object.entries(note.metadata);
  return (
    <>
      <article className="card stack" ref={useScrollToHeading()}>
        <div className="row soft small note-facts">
          <span>
            {note.path && `${note.path} · `}Changed <Time at={note.updatedAt} />
          </span>
          {note.tags.map((tag) => (
            <Link key={tag} className="badge good" to="/notes" search={{ ...here, tag }}>
              {tag}
            </Link>
          ))}
        </div>
        <LocalLinks value={showLink}>
          {properties.length > 0 && (
            <dl className="note-properties">
              {properties.map(([name, value]) => (
                <div key={name}>
                  <dt className="soft">{name}</dt>
                  <dd>{showValue(value)}</dd>
                </div>
              ))}
            </dl>
          )}
          {note.content.trim() ? <Markdown text={note.content} /> : <p className="soft">This note has no text.</p>}
        </LocalLinks>
      </article>
      <Failure error={error} />
      {links && <Backlinks backlinks={links.backlinks} />}
      {links && <FilesCard note={note} links={links} />}
    </>
  );
}

function showValue(value: unknown): ReactNode {
  if (value === null || value === "") return <span className="soft">Empty</span>;
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (!Array.isArray(value)) return <TextWithLinks text={typeof value === "string" ? value : JSON.stringify(value)} />;
  return [...value.entries()].map(([place, item]) => (
    <Fragment key={place}>
      {place > 0 && ", "}
      {showValue(item)}
    </Fragment>
  ));
}

function Backlinks({ backlinks }: Pick<NoteLinks, "backlinks">) {
  const { here } = useVault();
  if (backlinks.length === 0) return null;
  return (
    <Card title="Linked from">
      <Items>
        {backlinks.map((source) => (
          <Item
            key={source.id}
            title={
              <Link to="/notes/$id" params={{ id: source.id }} search={here} title={source.path}>
                {titleOf(source)}
              </Link>
            }
          >
            <p className="soft small">{plainPreview(source.excerpt)}</p>
          </Item>
        ))}
      </Items>
    </Card>
  );
}

/** A link may name a heading by its words, or as GitHub spells it. */
const headingKey = (text: string) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

function useScrollToHeading() {
  const article = useRef<HTMLElement>(null);
  const hash = useLocation({ select: (location) => location.hash });
  useEffect(() => {
    const headings = hash ? [...(article.current?.querySelectorAll("h2") ?? [])] : [];
    const sought = headingKey(new URLSearchParams(`h=${hash}`).get("h") ?? "");
    const heading = headings.find(({ textContent }) => headingKey(textContent) === sought);
    if (heading) heading.scrollIntoView();
    else article.current?.closest("main")?.scrollTo(0, 0);
  }, [hash]);
  return article;
}
