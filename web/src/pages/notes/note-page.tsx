import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { ArrowLeft } from "lucide-react";
import type { Attachment, Note } from "../../../../src/core/ports/vault.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useMember } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Time } from "../../ui/format.tsx";
import { Markdown } from "../../ui/markdown.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Loaded, Notice } from "../../ui/status.tsx";
import { accessTo } from "./access.ts";
import { draftOf, useDraft } from "./draft.ts";
import { FileLink } from "./file-link.tsx";
import { NoteEditor } from "./note-editor.tsx";
import { NOTE, titleOf, vault } from "./vault.ts";

type FullNote = Note & { attachments?: Attachment[] };

export function NewNote() {
  const navigate = useNavigate();
  const [draft, setDraft] = useDraft("");
  return (
    <Page title="New note">
      <NoteEditor draft={draft ?? draftOf()} setDraft={setDraft} onDiscard={() => navigate({ to: "/notes" })} />
    </Page>
  );
}

export function NotePage({ id }: { id: string }) {
  const navigate = useNavigate();
  const search = useSearch({ strict: false });
  const query = useApi(NOTE, { path: { vault, ref: id }, query: { include_attachments: "true" } });
  const [draft, setDraft] = useDraft(id);
  const note = query.data;
  const member = useMember();
  const access = note && accessTo(note, member);

  async function remove() {
    await api("DELETE", NOTE, { path: { vault, ref: id } });
    await navigate({ to: "/notes", search });
  }

  const actions = note && !draft && access !== "read" && (
    <>
      {/* Saving a definition's text here would approve, unseen, whatever in it waits for the owner. */}
      {note.tags.includes("agent/definition") ? (
        <Link className="button" to="/agents/$noteId" params={{ noteId: note.id }}>
          Edit the agent
        </Link>
      ) : (
        <Button onClick={() => setDraft(draftOf(note))}>Edit</Button>
      )}
      {access === "own" && (
        <ConfirmButton
          title="Delete this note?"
          detail={`It goes for good, with its files${note.tags.includes("agent/definition") ? " and the agent that it defines" : ""}.`}
          confirm="Delete"
          action={remove}
        >
          Delete
        </ConfirmButton>
      )}
    </>
  );

  return (
    <Page
      title={note ? titleOf(note, note.content) : "Note"}
      lead={
        <Link className="row" to="/notes" search={search} activeOptions={{ exact: true }}>
          <ArrowLeft /> All notes
        </Link>
      }
      actions={actions}
    >
      {access === "read" && <Notice>The owner shares this note with you for reading.</Notice>}
      {access === "write" && (
        <Notice>The owner shares this note with you. Others who have it see what you change.</Notice>
      )}
      {draft ? (
        <NoteEditor draft={draft} setDraft={setDraft} />
      ) : (
        <Loaded query={query}>{(note) => <NoteView note={note} />}</Loaded>
      )}
    </Page>
  );
}

function NoteView({ note }: { note: FullNote }) {
  const { attachments = [] } = note;
  const metadata = Object.entries(note.metadata);
  return (
    <>
      <article className="card stack">
        <div className="row soft small note-facts">
          <span>
            {note.path && `${note.path} · `}Changed <Time at={note.updatedAt} />
          </span>
          {note.tags.map((tag) => (
            <Link key={tag} className="badge good" to="/notes" search={{ tag }}>
              {tag}
            </Link>
          ))}
        </div>
        {note.content.trim() ? <Markdown text={note.content} /> : <p className="soft">This note has no text.</p>}
        {metadata.length > 0 && (
          <details className="fold">
            <summary>Fields</summary>
            <dl className="note-fields small">
              {metadata.map(([key, value]) => (
                <div key={key}>
                  <dt className="soft">{key}</dt>
                  <dd>{typeof value === "string" ? value : JSON.stringify(value)}</dd>
                </div>
              ))}
            </dl>
          </details>
        )}
      </article>
      {attachments.length > 0 && (
        <Card title="Files">
          <ul className="plain-list note-facts">
            {attachments.map((file) => (
              <li key={file.id}>
                <FileLink file={file} />
              </li>
            ))}
          </ul>
        </Card>
      )}
    </>
  );
}
