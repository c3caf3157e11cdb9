import { MessageSquare, Trash2, Undo2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Thread } from "../../../../src/core/message.ts";
import type { Changes } from "../../../../src/core/ports/changes.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useCanWrite, useMember } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmDialog } from "../../ui/dialog.tsx";
import { plural } from "../../ui/format.tsx";
import { Empty, Notice } from "../../ui/status.tsx";
import { isWritten } from "./comments.ts";
import { CommentsDialog } from "./comments-dialog.tsx";
import { CommitDialog } from "./commit-dialog.tsx";
import { FileList } from "./file-list.tsx";
import { LineCounts } from "./line-counts.tsx";
import { ChangesLink } from "./links.tsx";
import { DiscardedOutcome, UndoneOutcome } from "./outcomes.tsx";
import type { Scope } from "./queries.ts";
import { useComments } from "./stored-comments.ts";
import { Verbatim } from "./verbatim.tsx";

type DialogName = "Comments" | "Apply" | "Push" | "Undo" | "Discard";

interface ReviewProps {
  scope: Scope;
  thread: Thread;
  changes: Changes;
  refresh(): void;
}

/** The changed files, and all that can be done with them. One turn's can only be commented on. */
export function Review({ scope, thread, changes, refresh }: ReviewProps) {
  const { place, files, omitted, warnings } = changes;
  const [canWrite, isOwner] = [useCanWrite(thread.channel), !useMember()];
  const stored = useComments(thread.id);
  const [dialog, setDialog] = useState<DialogName>();
  const [outcome, setOutcome] = useState<ReactNode>();
  const isWhole = scope.messageId === undefined;
  const hasFiles = files.length > 0;
  const canCommit = isWhole && isOwner && place === "checkout" && hasFiles;
  const { length: written } = canWrite ? stored.comments.filter(isWritten) : [];
  const path = { id: thread.id };
  const onClose = () => setDialog(undefined);

  const opens = (name: DialogName) => () => {
    stored.update((all) => all.filter(isWritten));
    setOutcome(undefined);
    setDialog(name);
  };

  return (
    <>
      <div className="changes-body">
        <div className="changes-column">
          {!dialog && outcome}
          {isWhole && <Progress seen={thread} refresh={refresh} />}
          <div className="heading-row">
            {hasFiles && <Summary changes={changes} isWhole={isWhole} />}
            {!isWhole && (
              <ChangesLink channel={thread.channel} threadId={thread.id}>
                All of this thread’s changes
              </ChangesLink>
            )}
            {isWhole && canWrite && (
              <div className="row">
                <Button small onClick={opens("Undo")}>
                  <Undo2 /> Undo last turn
                </Button>
                {(hasFiles || changes.branch) && (
                  <Button small onClick={opens("Discard")}>
                    <Trash2 /> Discard
                  </Button>
                )}
              </div>
            )}
          </div>
          {warnings.length > 0 && (
            <Notice tone="warn">
              {warnings.map((warning) => (
                <p key={warning}>
                  <Verbatim text={warning} />
                </p>
              ))}
            </Notice>
          )}
          {omitted > 0 && (
            <Notice tone="warn">{`This list leaves out ${plural(omitted, "more changed file")}.`}</Notice>
          )}
          {hasFiles ? (
            <FileList {...{ scope, files }} comments={stored.comments} update={canWrite ? stored.update : undefined} />
          ) : (
            <Empty title={isWhole && place === "checkout" ? "Nothing to apply" : "No changes"}>
              <p>
                {isWhole
                  ? "What the agent changes in files shows here."
                  : "No changed file is on record for this turn."}
              </p>
            </Empty>
          )}
        </div>
      </div>
      {(written > 0 || (canWrite && hasFiles)) && (
        <div className="changes-bar">
          <div className="changes-column">
            {written > 0 ? (
              <Button variant="primary" onClick={opens("Comments")}>
                <MessageSquare /> Send {plural(written, "comment")}
              </Button>
            ) : (
              <p className="soft small">Choose a line to comment.</p>
            )}
            {canCommit && <Button onClick={opens("Push")}>Push</Button>}
            {canCommit && (
              <Button variant={written > 0 ? undefined : "primary"} onClick={opens("Apply")}>
                Apply
              </Button>
            )}
          </div>
        </div>
      )}
      {dialog === "Comments" && <CommentsDialog {...{ thread, stored, onClose }} />}
      {(dialog === "Apply" || dialog === "Push") && (
        <CommitDialog verb={dialog} onDone={setOutcome} {...{ thread, changes, onClose }} />
      )}
      {dialog === "Undo" && (
        <ConfirmDialog
          title="Undo the last turn?"
          detail="The files and notes that it changed go back to how they were, and the agent is told. Your own edits stay, unless you made them while one of its commands ran. A copy is kept of each file of yours that this replaces."
          confirm="Undo"
          action={async () =>
            setOutcome(<UndoneOutcome {...(await api("POST", "/api/threads/{id}/undo", { path }))} />)
          }
          onClose={onClose}
        />
      )}
      {dialog === "Discard" && (
        <ConfirmDialog
          title="Discard this thread’s changes?"
          detail={
            place === "checkout"
              ? "Its copy of the repository is deleted, with all that has not been applied or pushed. This cannot be undone. The messages stay."
              : "Each file that it changed goes back to how it was. The messages stay. So do your own edits, unless you made them while one of its commands ran. A copy is kept of each file of yours that this replaces."
          }
          confirm="Discard"
          action={async () =>
            setOutcome(<DiscardedOutcome {...(await api("POST", "/api/threads/{id}/changes/discard", { path }))} />)
          }
          onClose={onClose}
        />
      )}
    </>
  );
}

function Summary({ changes: { place, branch, files, omitted }, isWhole }: { changes: Changes; isWhole: boolean }) {
  return (
    <div>
      <p>
        <strong>{plural(files.length + omitted, "file")}</strong> <LineCounts files={files} />
      </p>
      {isWhole && (
        <p className="soft small">
          {place === "checkout" ? (
            <>
              On <code>{branch}</code>, not applied yet
            </>
          ) : (
            "Changed in place"
          )}
        </p>
      )}
    </div>
  );
}

/** Says when the agent is at work, or has been since the thread was `seen`. */
function Progress({ seen, refresh }: { seen: Thread; refresh(): void }) {
  const now =
    useApi("/api/threads/{id}", { path: { id: seen.id }, refetchInterval: 5000, gcTime: 0 }).data?.thread ?? seen;
  if (now.turnCount < seen.turnCount) return null;
  if (now.status === "working") return <Notice tone="info">The agent is still at work, so this may not be all.</Notice>;
  if (seen.status !== "working" && now.turnCount === seen.turnCount) return null;
  return (
    <Notice tone="info">
      <div className="heading-row">
        The agent has worked since this was read.
        <Button small onClick={refresh}>
          Show the latest
        </Button>
      </div>
    </Notice>
  );
}
