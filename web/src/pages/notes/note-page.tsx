import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { ArrowLeft } from "lucide-react";
import { useState } from "react";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { ActionButton } from "../../ui/form.tsx";
import { plural } from "../../ui/format.tsx";
import { Page } from "../../ui/page.tsx";
import { Loaded, Notice } from "../../ui/status.tsx";
import { draftOf } from "./draft.ts";
import { NoteEditor, OtherDrafts } from "./note-editor.tsx";
import { NoteView } from "./note-view.tsx";
import { useDrafts } from "./stored-drafts.ts";
import { NOTE, titleOf, useVault, type WrittenNote } from "./vault.ts";

/** `path` is that of a missing link's target. */
export function NewNote({ path = "" }: { path?: string }) {
  const navigate = useNavigate();
  const { vault, here } = useVault();
  const { draft, setDraft, others } = useDrafts(vault, path && `/${path}`);
  return (
    <Page title="New note">
      <OtherDrafts others={others} canPickUp={!draft} />
      <NoteEditor
        draft={draft ?? { ...draftOf(), path }}
        setDraft={setDraft}
        onDiscard={() => navigate({ to: "/notes", search: here })}
      />
    </Page>
  );
}

export function AllNotesLink() {
  const { vault, q, tag, chats } = useSearch({ strict: false });
  return (
    <Link className="row" to="/notes" search={{ vault, q, tag, chats }} activeOptions={{ exact: true }}>
      <ArrowLeft /> All notes
    </Link>
  );
}

export function NotePage({ id }: { id: string }) {
  const navigate = useNavigate();
  const search = useSearch({ strict: false });
  const { vault, here, refetchInterval } = useVault();
  const query = useApi(NOTE, { path: { vault, ref: id }, query: { include_access: "true" }, refetchInterval });
  const { draft, setDraft, others } = useDrafts(vault, id);
  const [saved, setSaved] = useState<WrittenNote>();
  const note = query.data;
  const { canChange, canDelete, isShared } = note?.access ?? {};
  const isDefinition = note?.tags.includes("agent/definition");

  async function remove() {
    const { id: deleted } = await api("DELETE", NOTE, { path: { vault, ref: id } });
    await navigate({ to: "/notes", search: { ...search, deleted } });
  }

  const actions = note && !draft && (
    <>
      {/* Saving a definition's text here would approve, unseen, whatever in it waits for the owner. */}
      {canChange && isDefinition && (
        <Link className="button" to="/agents/$noteId" params={{ noteId: here.vault ? `${vault}:${note.id}` : note.id }}>
          Edit the agent
        </Link>
      )}
      {canChange && !isDefinition && <Button onClick={() => setDraft(draftOf(note))}>Edit</Button>}
      <Link className="button" to="." search={{ ...search, history: "yes" }}>
        History
      </Link>
      {canDelete && isDefinition && (
        <ConfirmButton
          title="Delete this note?"
          detail="The agent that it defines goes with it."
          confirm="Delete"
          action={remove}
        >
          Delete
        </ConfirmButton>
      )}
      {canDelete && !isDefinition && <ActionButton action={remove}>Delete</ActionButton>}
    </>
  );

  return (
    <Page title={note ? titleOf(note, note.content) : "Note"} lead={<AllNotesLink />} actions={actions}>
      {note && !canChange && (
        <Notice>
          {isShared ? "The owner shares this note with you for reading." : "You can only read this note."}
        </Notice>
      )}
      {isShared && canChange && (
        <Notice>The owner shares this note with you. Others who have it see what you change.</Notice>
      )}
      {!draft && <Relinked note={saved} />}
      <OtherDrafts others={others} canPickUp={!draft} />
      {draft ? (
        <NoteEditor draft={draft} setDraft={setDraft} onSaved={setSaved} />
      ) : (
        <Loaded query={query}>{(note) => <NoteView note={note} />}</Loaded>
      )}
    </Page>
  );
}

function Relinked({ note }: { note?: WrittenNote }) {
  const { links = 0, notes = 0, left = 0 } = note?.relinked ?? {};
  if (links + left === 0) return null;
  return (
    <Notice tone={left > 0 ? "warn" : "good"}>
      {links > 0 && `Updated ${plural(links, "link")} in ${plural(notes, "note")}. `}
      {left > 0 &&
        `${plural(left, "link")} could not be updated: in a note that you cannot change, or because a wiki link cannot hold #, | or a bracket.`}
    </Notice>
  );
}
