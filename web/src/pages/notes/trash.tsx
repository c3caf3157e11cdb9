import { Link, useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import type { Author } from "../../../../src/core/ports/note-history.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useMember } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { ActionButton } from "../../ui/form.tsx";
import { plural, Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Empty, Loaded, Notice } from "../../ui/status.tsx";
import { By } from "./author.tsx";
import { AllNotesLink } from "./note-page.tsx";
import { plainPreview, RESTORE, titleOf, useVault, VERSIONS } from "./vault.ts";

const TRASH = "/vault/{vault}/api/trash";
const PAGE = 100;
const MOST = 10_000;

/** Brings a deleted note back, and opens it. */
function useRestore() {
  const navigate = useNavigate();
  const { vault, here } = useVault();
  return async (ref: string) => {
    const { id } = await api("POST", RESTORE, { path: { vault, ref }, body: {} });
    await navigate({ to: "/notes/$id", params: { id }, search: here });
  };
}

/** Offers to take back the deletion that has just been made, for as long as that note is in the trash. */
export function UndoDeletion({ id }: { id: string }) {
  const { vault, here } = useVault();
  const restore = useRestore();
  const note = useApi(TRASH, { path: { vault }, query: { limit: 10 } }).data?.notes.find((one) => one.id === id);
  if (!note) return null;
  return (
    <Notice tone="good">
      <div className="heading-row">
        <span>
          “{titleOf(note, note.preview)}” is in the{" "}
          <Link to="/notes" search={{ ...here, trash: "yes" }}>
            trash
          </Link>
          .
        </span>
        <ActionButton small action={() => restore(id)}>
          Undo
        </ActionButton>
      </div>
    </Notice>
  );
}

export function TrashPage() {
  const { vault, isFolder } = useVault();
  const files = isFolder ? "" : "files and ";
  const restore = useRestore();
  const isOwner = !useMember();
  const [limit, setLimit] = useState(PAGE);
  const trash = useApi(TRASH, { path: { vault }, query: { limit } });
  const { notes = [], tags = [] } = trash.data ?? {};
  const isEmpty = notes.length + tags.length === 0;

  const empty = isOwner && !isEmpty && (
    <ConfirmButton
      title="Empty the trash?"
      detail={`All deleted notes and tags are gone for good, with their ${files}earlier versions.`}
      confirm="Empty"
      action={() => api("DELETE", TRASH, { path: { vault } })}
    >
      Empty the trash
    </ConfirmButton>
  );

  return (
    <Page title="Trash" lead={<AllNotesLink />} actions={empty}>
      <Loaded query={trash}>{() => isEmpty && <Empty title="The trash is empty" />}</Loaded>
      {notes.length > 0 && (
        <Card title="Notes">
          <Items>
            {notes.map((note) => {
              const title = titleOf(note, note.preview);
              const actions = (
                <>
                  <ActionButton small aria-label={`Restore ${title}`} action={() => restore(note.id)}>
                    Restore
                  </ActionButton>
                  {isOwner && (
                    <ConfirmButton
                      small
                      aria-label={`Purge ${title}`}
                      title={`Purge ${title}?`}
                      detail={`It is gone for good, with its ${files}earlier versions.`}
                      confirm="Purge"
                      action={() => api("DELETE", VERSIONS, { path: { vault, ref: note.id } })}
                    >
                      Purge
                    </ConfirmButton>
                  )}
                </>
              );
              return (
                <Item key={note.id} title={note.path ?? title} actions={actions}>
                  <p className="one-line">{plainPreview(note.preview)}</p>
                  <Deletion {...note} />
                </Item>
              );
            })}
          </Items>
          {notes.length === limit && limit < MOST && (
            <Button onClick={() => setLimit(Math.min(limit * 5, MOST))}>Show older notes</Button>
          )}
        </Card>
      )}
      {tags.length > 0 && (
        <Card title="Tags">
          <Items>
            {tags.map(({ tag, notes, ...deletion }) => (
              <Item
                key={tag + deletion.deletedAt}
                title={`#${tag}, on ${plural(notes, "note")}`}
                actions={
                  <ActionButton
                    small
                    aria-label={`Restore the tag ${tag}`}
                    action={() => api("POST", "/vault/{vault}/api/tags/{tag}/restore", { path: { vault, tag } })}
                  >
                    Restore
                  </ActionButton>
                }
              >
                <Deletion {...deletion} />
              </Item>
            ))}
          </Items>
        </Card>
      )}
    </Page>
  );
}

function Deletion({ deletedAt, deletedBy }: { deletedAt: string; deletedBy: Author }) {
  return (
    <div className="row soft small">
      <span>
        Deleted <Time at={deletedAt} />
      </span>
      <By author={deletedBy} />
    </div>
  );
}
