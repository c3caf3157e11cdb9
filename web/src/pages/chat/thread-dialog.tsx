import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import type { Thread } from "../../../../src/core/message.ts";
import { api, detailsOf } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton, ConfirmDialog, Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { ActionButton, Select } from "../../ui/form.tsx";
import { Failure, Notice } from "../../ui/status.tsx";
import { EFFORTS } from "../agents/reach-words.ts";
import { ChangesLink } from "../changes/links.tsx";

/** Renames, archives, resets or deletes a thread, and chooses its model and effort. */
export function ThreadDialog({ thread, onClose }: { thread: Thread; onClose(): void }) {
  const navigate = useNavigate();
  const path = { id: thread.id };
  const [title, setTitle] = useState(thread.title);
  const [isReset, setReset] = useState(false);
  const [unapplied, setUnapplied] = useState<string>();
  const rename = useAction(() => api("PATCH", "/api/threads/{id}", { path, body: { title } }));
  const choose = useAction((body: Pick<Thread, "model" | "effort">) =>
    api("PATCH", "/api/threads/{id}", { path, body }),
  );

  async function remove(force = false) {
    try {
      await api("DELETE", "/api/threads/{id}", { path, query: force ? { force: "true" } : {} });
    } catch (error) {
      const { unapplied } = detailsOf(error);
      if (typeof unapplied !== "string") throw error;
      return setUnapplied(unapplied);
    }
    await navigate({ to: ".", search: {}, replace: true });
    onClose();
  }

  return (
    <Dialog title="This thread" isMenu onClose={onClose}>
      <form
        className="rename"
        onSubmit={(event) => {
          event.preventDefault();
          rename.mutate(undefined, { onSuccess: onClose });
        }}
      >
        <Field label="Title">
          <input required maxLength={200} value={title} onChange={(event) => setTitle(event.target.value)} />
        </Field>
        <Button type="submit" variant="primary" busy={rename.isPending}>
          Rename
        </Button>
      </form>
      <Failure error={rename.error} />
      <div className="columns">
        <Field label="Model">
          <Select
            options={["haiku", "sonnet", "opus"]}
            none="The agent’s"
            value={thread.model ?? ""}
            onChange={({ target }) => choose.mutate({ model: target.value || "default" })}
          />
        </Field>
        <Field label="Effort">
          <Select
            options={EFFORTS}
            none="The agent’s"
            value={thread.effort ?? ""}
            onChange={({ target }) => choose.mutate({ effort: target.value || "default" })}
          />
        </Field>
      </div>
      <Failure error={choose.error} />
      {isReset && <Notice tone="good">The next message starts afresh.</Notice>}
      <div className="row">
        <ActionButton
          action={() => api("PATCH", "/api/threads/{id}", { path, body: { archived: !thread.archived } }).then(onClose)}
        >
          {thread.archived ? "Take out of the archive" : "Archive"}
        </ActionButton>
        <ConfirmButton
          title="Start afresh?"
          detail="The agent begins a new session, without this conversation in view. The messages stay, and it can search them. It also keeps its memory files, its notes and its workspace."
          confirm="Begin a new session"
          action={() => api("POST", "/api/threads/{id}/reset", { path }).then(() => setReset(true))}
        >
          Start afresh
        </ConfirmButton>
        <ConfirmButton
          variant="danger"
          title="Delete this thread?"
          detail="Its messages, their files and their notes are deleted, and a running turn is stopped. This cannot be undone."
          confirm="Delete for good"
          action={() => remove()}
        >
          Delete thread
        </ConfirmButton>
      </div>
      {unapplied && (
        <ConfirmDialog
          title="Its work would be lost"
          detail={
            <>
              This thread has {unapplied}, so it was not deleted.{" "}
              <ChangesLink channel={thread.channel} threadId={thread.id}>
                Review its changes
              </ChangesLink>
            </>
          }
          confirm="Delete anyway"
          action={() => remove(true)}
          onClose={() => setUnapplied(undefined)}
        />
      )}
    </Dialog>
  );
}
