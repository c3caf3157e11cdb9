import "./notes.css";
import { Link, useParams, useSearch } from "@tanstack/react-router";
import { useMember } from "../../api/viewer.ts";
import { Page } from "../../ui/page.tsx";
import { NoteList } from "./note-list.tsx";
import { NewNote, NotePage } from "./note-page.tsx";

export function NotesPage() {
  const { id } = useParams({ strict: false });
  const { write } = useSearch({ strict: false });
  const member = useMember();
  if (id !== undefined) return <NotePage key={id} id={id} />;
  if (write !== undefined) return <NewNote />;
  return (
    <Page
      title="Notes"
      lead={
        member
          ? "Your own notes, and those that the owner shares with you."
          : "What you and your agents keep in the vault."
      }
      actions={
        <Link className="button primary" to="/notes" search={{ write: "new" }}>
          New note
        </Link>
      }
    >
      <NoteList />
    </Page>
  );
}
