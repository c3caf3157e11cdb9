import { useNavigate } from "@tanstack/react-router";
import { useRef } from "react";
import { api } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { useMember } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Form, VERBATIM } from "../../ui/form.tsx";
import { Failure, Notice } from "../../ui/status.tsx";
import { type Draft, isUntouched, saveDraft } from "./draft.ts";
import { AddFiles, upload } from "./files.tsx";
import { PropertyEditor } from "./property-editor.tsx";
import type { Drafts } from "./stored-drafts.ts";
import { LINKS, type ShownNote, useVault, type WrittenNote } from "./vault.ts";

interface NoteEditorProps {
  draft: Draft;
  setDraft(draft?: Draft): void;
  onSaved?(note: WrittenNote): void;
  onDiscard?(): unknown;
}

export function NoteEditor({ draft, setDraft, onSaved, onDiscard }: NoteEditorProps) {
  const navigate = useNavigate();
  const member = useMember();
  const { vault, here, isFolder } = useVault();
  const isOwn = draft.base?.access?.canDelete ?? true;
  const text = useRef<HTMLTextAreaElement>(null);
  // Typing goes on during an upload.
  const latest = useRef(draft);
  latest.current = draft;

  const save = useAction(async ({ asNew, ...what }: Draft & { asNew?: boolean }) => {
    const outcome = await saveDraft(vault, what, { asNew });
    if (!("saved" in outcome)) return outcome;
    const { id } = outcome.saved;
    if (id !== what.base?.id) await navigate({ to: "/notes/$id", params: { id }, search: here, replace: true });
    onSaved?.(outcome.saved);
    setDraft();
  });

  const add = useAction(async (files: File[]) => {
    const { files: attached = [] } = draft.base ? await api("GET", LINKS, { path: { vault, ref: draft.base.id } }) : {};
    const caret = text.current?.selectionEnd || undefined;
    let inserted = 0;
    for (const file of files) {
      const stored = await upload(
        vault,
        file,
        [...attached, ...latest.current.uploads].map(({ name }) => name),
      );
      const { content, uploads } = latest.current;
      const at = caret === undefined ? content.length : caret + inserted;
      const label = stored.link.endsWith(stored.name) ? "" : `|${stored.name}`;
      const embed = `${at > 0 && content[at - 1] !== "\n" ? "\n" : ""}![[${stored.link}${label}]]\n`;
      inserted += embed.length;
      latest.current = {
        ...latest.current,
        content: content.slice(0, at) + embed + content.slice(at),
        uploads: [...uploads, stored],
      };
      setDraft(latest.current);
    }
  });

  const bind = (key: "path" | "tags" | "content") => ({
    value: draft[key],
    readOnly: save.isPending,
    onChange: ({ target }: { target: { value: string } }) => setDraft({ ...draft, [key]: target.value }),
  });

  /** The draft, as if its text had been written in answer to theirs. */
  const knowing = ({ content }: ShownNote): Draft => ({ ...draft, base: draft.base && { ...draft.base, content } });

  function keepBoth(theirs: ShownNote) {
    setDraft({ ...knowing(theirs), content: `${draft.content}\n\n---\n\n${theirs.content}` });
    save.reset();
  }

  async function discard() {
    setDraft();
    await onDiscard?.();
  }

  const clash = save.data;
  return (
    <Form className="card stack" onSubmit={() => save.mutate(draft)}>
      <Field label="Text" hint="Markdown. [[Name]] links to a note. Paste or drop a file to add it.">
        <textarea ref={text} rows={14} {...bind("content")} />
      </Field>
      {isOwn && (
        <div className="columns">
          <Field
            label="Path"
            hint={`Its last part is the note’s title.${member ? " It goes in your own folder." : ""}`}
          >
            <input
              required={member !== undefined || isFolder}
              placeholder="Projects/Roof"
              {...VERBATIM}
              {...bind("path")}
            />
          </Field>
          <Field label="Tags" hint="As in “home, to do” or “#home #todo”.">
            <input placeholder="home, todo" {...VERBATIM} {...bind("tags")} />
          </Field>
        </div>
      )}
      <PropertyEditor draft={draft} onChange={(properties) => setDraft({ ...draft, properties })} />
      {clash && "theirs" in clash && (
        <>
          <Notice tone="bad">
            Someone changed the text while you were writing, so yours is not saved yet. If you replace theirs, it stays
            in the history.
          </Notice>
          <Field label="Their version">
            <textarea readOnly rows={8} value={clash.theirs.content} />
          </Field>
          <div className="row">
            <Button onClick={() => keepBoth(clash.theirs)}>Add theirs below mine</Button>
            <Button variant="danger" onClick={() => save.mutate(knowing(clash.theirs))}>
              Replace theirs with mine
            </Button>
          </div>
        </>
      )}
      {clash && "gone" in clash && (
        <Notice tone="bad">
          This note has been deleted meanwhile.{" "}
          <Button small onClick={() => save.mutate({ ...draft, asNew: true })}>
            Save as a new note
          </Button>
        </Notice>
      )}
      <Failure error={save.error ?? add.error} />
      <div className="row">
        <Button type="submit" variant="primary" busy={save.isPending || add.isPending}>
          Save
        </Button>
        {isUntouched(draft) ? (
          <Button busy={add.isPending} onClick={discard}>
            Cancel
          </Button>
        ) : (
          <ConfirmButton
            busy={add.isPending}
            title="Discard your changes?"
            detail="What you wrote here is lost."
            confirm="Discard"
            action={discard}
          >
            Cancel
          </ConfirmButton>
        )}
        <AddFiles onFiles={add.mutate} busy={add.isPending} />
      </div>
    </Form>
  );
}

/** Offers the drafts that were written in other tabs, open or closed. */
export function OtherDrafts({ others, canPickUp }: Pick<Drafts, "others"> & { canPickUp: boolean }) {
  return others.map(({ name, draft, pickUp, discard }) => (
    <Notice key={name} tone="info">
      <div className="stack">
        <details>
          <summary>There is an unsaved draft from another tab.</summary>
          <p className="whole-text">{draft.content}</p>
        </details>
        <div className="row">
          {canPickUp && (
            <Button small onClick={pickUp}>
              Go on with it here
            </Button>
          )}
          <ConfirmButton
            small
            title="Discard that draft?"
            detail="It is lost, unless it is still open in its tab."
            confirm="Discard"
            action={async () => discard()}
          >
            Discard it
          </ConfirmButton>
        </div>
      </div>
    </Notice>
  ));
}
