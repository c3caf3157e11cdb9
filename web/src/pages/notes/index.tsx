import "./notes.css";
import { Link, useParams, useSearch } from "@tanstack/react-router";
import { useMember } from "../../api/viewer.ts";
import { Page } from "../../ui/page.tsx";
import { HistoryPage } from "./history.tsx";
import { NoteList } from "./note-list.tsx";
import { NewNote, NotePage } from "./note-page.tsx";
import { TrashPage, UndoDeletion } from "./trash.tsx";
import { useVault } from "./vault.ts";

export function NotesPage() {
  const { id } = useParams({ strict: false });
  const { write, path, history, trash, deleted } = useSearch({ strict: false });
  const { vault, here, canWrite } = useVault();
  const member = useMember();
  if (id !== undefined) return history ? <HistoryPage id={id} /> : <NotePage key={`${vault}/${id}`} id={id} />;
  if (write !== undefined) return <NewNote key={`${vault}/${path}`} path={path} />;
  if (trash !== undefined) return <TrashPage />;
  return (
    <Page
      title="Notes"
      lead={
        member
          ? "Your own notes, and those that the owner shares with you."
          : "What you and your agents keep in the vault."
      }
      actions={
        canWrite && (
          <>
            <Link className="button" to="/notes" search={{ ...here, trash: "yes" }}>
              Trash
            </Link>
            <Link className="button primary" to="/notes" search={{ ...here, write: "new" }}>
              New note
            </Link>
          </>
        )
      }
    >
      {deleted && <UndoDeletion id={deleted} />}
      <NoteList />
    </Page>
  );
}
