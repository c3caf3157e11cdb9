import { type ReactNode, useState } from "react";
import type { Thread } from "../../../../src/core/message.ts";
import type { Changes } from "../../../../src/core/ports/changes.ts";
import { api, detailsOf } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { ActionButton, Form } from "../../ui/form.tsx";
import { plural } from "../../ui/format.tsx";
import { Failure, Notice } from "../../ui/status.tsx";
import { spelledOutLine } from "../../ui/unseen.ts";
import { AppliedOutcome, PathList, PushedOutcome } from "./outcomes.tsx";
import { useSendAndLeave } from "./send.ts";

const MAX_NAMED = 30;

/** What a refusal to apply or to push can say beside its message. */
interface Refusal {
  conflicts?: string[];
  /** With `conflicts`: what the agent can merge to resolve them. Absent if they are with uncommitted edits. */
  mergeWith?: string;
  protected?: string[];
  /** That of the changes as they are by now. */
  revision?: string;
}

interface CommitDialogProps {
  verb: "Apply" | "Push";
  thread: Thread;
  changes: Changes;
  onDone(outcome: ReactNode): void;
  onClose(): void;
}

/** Applies or pushes the changes that are on the screen, and offers the way on if that is refused. */
export function CommitDialog({ verb, thread, changes, onDone, onClose }: CommitDialogProps) {
  const [message, setMessage] = useState(thread.title === thread.channel ? "" : thread.title);
  const sendAndLeave = useSendAndLeave(thread);
  const commit = useAction(async (force: boolean) => {
    const [path, body] = [{ id: thread.id }, { message: message.trim() || undefined, revision: changes.revision }];
    if (verb === "Push")
      onDone(<PushedOutcome {...(await api("POST", "/api/threads/{id}/changes/push", { path, body }))} />);
    else
      onDone(
        <AppliedOutcome
          {...(await api("POST", "/api/threads/{id}/changes/apply", { path, body: { ...body, force } }))}
        />,
      );
  });
  const run = (force: boolean) => commit.mutate(force, { onSuccess: onClose });
  const refusal: Refusal = detailsOf(commit.error);
  const { conflicts = [], mergeWith, revision } = refusal;
  const { commits = [], unpushed = 0 } = changes;
  const files = plural(changes.files.length + changes.omitted, "file");

  return (
    <Dialog title={`${verb} these changes`} onClose={onClose}>
      <Form onSubmit={() => run(false)}>
        {verb === "Apply" ? (
          <p>
            The changes to {files} are merged into{" "}
            {changes.target ? <code>{spelledOutLine(changes.target)}</code> : "the branch"}, which your folder is on.
          </p>
        ) : (
          <p>
            The changes to {files} are pushed as <code>{changes.branch}</code>. Your folder stays as it is.
          </p>
        )}
        {verb === "Push" && unpushed > 0 && (
          <Notice tone="warn">
            The thread began on {plural(unpushed, "commit")} of yours that no remote has yet. This pushes that too.
          </Notice>
        )}
        <PathList
          title="The agent's commits come along:"
          items={commits.map(({ id, subject }) => `${id.slice(0, 8)} ${subject}`)}
        />
        <Field label="Commit message" hint="For what the agent has not committed itself.">
          <textarea
            rows={3}
            maxLength={10_000}
            placeholder="Your latest request"
            value={message}
            onChange={({ target }) => setMessage(target.value)}
          />
        </Field>
        {conflicts.length > 0 && (
          <Notice tone="bad">
            <PathList
              title={`Nothing was applied. ${mergeWith ? "You and this thread have both changed:" : "Commit or stash your own edits to these, and apply again:"}`}
              items={conflicts}
            />
          </Notice>
        )}
        {mergeWith && (
          <ActionButton action={() => sendAndLeave(askToResolve(mergeWith, conflicts))}>
            Ask the agent to resolve them
          </ActionButton>
        )}
        {refusal.protected && (
          <>
            <Notice tone="bad">
              <PathList
                title="Nothing was applied. These can make git or Claude Code run a program on your machine, outside the sandbox. Read their changes first:"
                items={refusal.protected}
              />
            </Notice>
            <Button variant="danger" onClick={() => run(true)}>
              Apply anyway
            </Button>
          </>
        )}
        {conflicts.length === 0 && !refusal.protected && <Failure error={commit.error} />}
        {/* Each action ends by reading the changes again. */}
        {revision && <ActionButton action={async () => onClose()}>Look again</ActionButton>}
        <div className="row dialog-actions">
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" variant="primary" busy={commit.isPending}>
            {verb}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}

function askToResolve(mergeWith: string, conflicts: string[]): string {
  const named = conflicts.slice(0, MAX_NAMED).map((path) => `- ${spelledOutLine(path)}`);
  return [
    `Your changes conflict with mine. Commit your work, merge ${mergeWith} into your branch, resolve the conflicts so that both sides' changes are kept, and commit the merge. They are in:`,
    ...named,
    ...(conflicts.length > MAX_NAMED ? [`- and ${conflicts.length - MAX_NAMED} more`] : []),
  ].join("\n");
}
