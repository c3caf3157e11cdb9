import { useInfiniteQuery } from "@tanstack/react-query";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { ArrowLeft } from "lucide-react";
import type { NoteVersion } from "../../../../src/core/ports/note-history.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useMember } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Diff } from "../../ui/diff.tsx";
import { ActionButton } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Page } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/status.tsx";
import { By } from "./author.tsx";
import { NOTE, RESTORE, titleOf, useVault, VERSIONS } from "./vault.ts";

export function HistoryPage({ id }: { id: string }) {
  const navigate = useNavigate();
  const search = { ...useSearch({ strict: false }), history: undefined };
  const { vault } = useVault();
  const isOwner = !useMember();
  const path = { vault, ref: id };
  const note = useApi(NOTE, { path, query: { include_access: "true" } }).data;
  const versions = useInfiniteQuery({
    queryKey: [VERSIONS, path],
    queryFn: ({ pageParam: before }) => api("GET", VERSIONS, { path, query: { diff: "true", before } }),
    initialPageParam: undefined as number | undefined,
    getNextPageParam(page) {
      const oldest = page.at(-1)?.version ?? 0;
      return oldest > 1 ? oldest : undefined;
    },
    select: ({ pages }) => pages.flat(),
  });

  async function restore({ version }: NoteVersion) {
    await api("POST", RESTORE, { path, body: { version } });
    await navigate({ to: ".", search });
  }

  const purge = isOwner && Boolean(versions.data?.length) && (
    <ConfirmButton
      title="Purge the earlier versions?"
      detail="They are gone for good. The note stays as it is now."
      confirm="Purge"
      action={() => api("DELETE", VERSIONS, { path })}
    >
      Purge
    </ConfirmButton>
  );

  return (
    <Page
      title={note ? `History of ${titleOf(note, note.content)}` : "History"}
      lead={
        <Link className="row" to="." search={search} activeOptions={{ exact: true }}>
          <ArrowLeft /> Back to the note
        </Link>
      }
      actions={purge}
    >
      <Loaded query={versions}>
        {(listed) =>
          listed.length === 0 ? (
            <Empty title="No earlier versions">Each change keeps the version before it here.</Empty>
          ) : (
            <ol className="stack plain-list">
              {listed.map((version) => (
                <Change
                  key={version.version}
                  version={version}
                  restore={note?.access?.canChange ? restore : undefined}
                />
              ))}
            </ol>
          )
        }
      </Loaded>
      {versions.hasNextPage && (
        <Button busy={versions.isFetchingNextPage} onClick={() => versions.fetchNextPage()}>
          Show older versions
        </Button>
      )}
    </Page>
  );
}

/** One version, and the change that ended it. */
function Change({ version, restore }: { version: NoteVersion; restore?(version: NoteVersion): Promise<void> }) {
  return (
    <li className="card stack">
      <div className="row">
        <strong>{version.wasDeleted ? "Deleted" : "Changed"}</strong> <Time at={version.replacedAt} />
        <By author={version.replacedBy} />
      </div>
      {version.diff === undefined ? (
        <p className="soft">The change is too large to show.</p>
      ) : (
        <Diff diff={version.diff} />
      )}
      <details>
        <summary>The whole text before this</summary>
        <p className="whole-text">{version.content}</p>
      </details>
      <div className="heading-row">
        <span className="row soft small">
          Before it: version {version.version}, written <Time at={version.updatedAt} /> <By author={version.by} />
        </span>
        {restore && (
          <ActionButton small action={() => restore(version)}>
            Restore version {version.version}
          </ActionButton>
        )}
      </div>
    </li>
  );
}
