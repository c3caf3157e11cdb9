import { Link, useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import type { Author, Trash } from "../../../../src/core/ports/note-history.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useMember } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { ActionButton } from "../../ui/form.tsx";
import { formatBytes, plural, Time } from "../../ui/format.tsx";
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
  const itsFiles = isFolder ? "" : "files and ";
  const restore = useRestore();
  const isOwner = !useMember();
  const [limit, setLimit] = useState(PAGE);
  const trash = useApi(TRASH, { path: { vault }, query: { limit } });
  const { notes = [], tags = [], files = [] } = trash.data ?? {};
  const isEmpty = notes.length + tags.length + files.length === 0;
  const older = (shown: unknown[], what: string) =>
    shown.length === limit &&
    limit < MOST && <Button onClick={() => setLimit(Math.min(limit * 5, MOST))}>Show older {what}</Button>;

  const empty = isOwner && !isEmpty && (
    <ConfirmButton
      title="Empty the trash?"
      detail="All that is in it is gone for good, with the earlier versions of its notes."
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
                      detail={`It is gone for good, with its ${itsFiles}earlier versions.`}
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
          {older(notes, "notes")}
        </Card>
      )}
      {files.length > 0 && (
        <Card title="Files">
          <Items>
            {files.map((file) => (
              <DeletedFile key={file.path} file={file} canPurge={isOwner} />
            ))}
          </Items>
          {older(files, "files")}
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

function DeletedFile({ file, canPurge }: { file: Trash["files"][number]; canPurge: boolean }) {
  const { name } = file;
  const path = { vault: useVault().vault, path: file.path };
  const actions = (
    <>
      <ActionButton
        small
        aria-label={`Restore the file ${name}`}
        action={() => api("POST", "/vault/{vault}/api/trash/{path}/restore", { path })}
      >
        Restore
      </ActionButton>
      {canPurge && (
        <ConfirmButton
          small
          aria-label={`Purge the file ${name}`}
          title={`Purge ${name}?`}
          detail="It is gone for good."
          confirm="Purge"
          action={() => api("DELETE", "/vault/{vault}/api/trash/{path}", { path })}
        >
          Purge
        </ConfirmButton>
      )}
    </>
  );
  return (
    <Item title={name} actions={actions}>
      <p>
        {formatBytes(file.size)}
        {file.wasReplaced && ". An earlier version, which takes the place of today's if you restore it."}
      </p>
      <Deletion {...file} />
    </Item>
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
