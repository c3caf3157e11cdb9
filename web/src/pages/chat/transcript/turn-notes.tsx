import { Link } from "@tanstack/react-router";
import { NotebookText } from "lucide-react";
import type { TurnChange } from "../../../../../src/core/ports/note-history.ts";
import { api } from "../../../api/client.ts";
import { useAction, useApi } from "../../../api/hooks.ts";
import { Button } from "../../../ui/button.tsx";
import { ConfirmButton } from "../../../ui/dialog.tsx";
import { plural } from "../../../ui/format.tsx";
import { Badge, Failure, Loaded, Notice } from "../../../ui/status.tsx";
import { inVault } from "../../notes/vault.ts";
import { Fold } from "./fold.tsx";

const VERBS = { created: "Created", changed: "Changed", deleted: "Deleted", "deleted-tag": "Deleted the tag" };

const nameOf = ({ change, id, path }: TurnChange) =>
  change === "deleted-tag" ? `#${id}` : (path ?? "a note without a path");
const keyOf = ({ vault, change, id }: TurnChange) => `${vault} ${change} ${id}`;

/** The notes that an agent wrote in the turn of the message `id`, and the button that puts them back. */
export function TurnNotes({ id, count }: { id: string; count: number }) {
  return (
    <Fold
      summary={
        <>
          <NotebookText /> Changed {plural(count, "note")}
        </>
      }
    >
      <Changes id={id} />
    </Fold>
  );
}

function Changes({ id }: { id: string }) {
  const changes = useApi("/api/messages/{id}/notes", { path: { id } });
  const undo = useAction((force: boolean) =>
    api("POST", "/api/messages/{id}/notes/restore", { path: { id }, body: { force } }),
  );
  const { restored = 0, left = [] } = undo.data ?? {};
  return (
    <div className="stack turn-notes">
      <Loaded query={changes}>
        {({ notes }) => (
          <>
            <ul className="plain-list">
              {notes.map((change) => (
                <Change key={keyOf(change)} change={change} />
              ))}
            </ul>
            {notes.length === 0 && <p className="soft">It deleted again what it had created.</p>}
            {notes.some(({ state }) => state !== "undone") && !undo.data && (
              <div className="row">
                <Button small busy={undo.isPending} onClick={() => undo.mutate(false)}>
                  Put {notes.length === 1 ? "it" : "them all"} back
                </Button>
              </div>
            )}
          </>
        )}
      </Loaded>
      <Failure error={undo.error} />
      {undo.data && (
        <Notice tone={left.length > 0 ? "warn" : "good"}>
          <p>Put back {plural(restored, "change")}.</p>
          {left.map((change) => (
            <p key={keyOf(change)}>
              Left {nameOf(change)}: {change.reason}
            </p>
          ))}
        </Notice>
      )}
      {left.some(({ state }) => state === "edited-since") && (
        <div className="row">
          <ConfirmButton
            small
            title="Put the edited notes back too?"
            detail="The later edits go as well. They stay in each note’s history, or in the trash."
            confirm="Put back"
            action={() => undo.mutateAsync(true)}
          >
            Put those back too
          </ConfirmButton>
        </div>
      )}
    </div>
  );
}

function Change({ change }: { change: TurnChange }) {
  const { vault, id, state } = change;
  const isThere = { changed: true, created: state !== "undone", deleted: state === "undone", "deleted-tag": false };
  return (
    <li>
      {VERBS[change.change]}{" "}
      {isThere[change.change] ? (
        <Link to="/notes/$id" params={{ id }} search={inVault(vault)}>
          {nameOf(change)}
        </Link>
      ) : (
        nameOf(change)
      )}{" "}
      {state === "undone" && <Badge tone="good">Put back</Badge>}
      {state === "edited-since" && <Badge tone="warn">Edited since</Badge>}
    </li>
  );
}
