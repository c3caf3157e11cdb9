import { useNavigate } from "@tanstack/react-router";
import type { Note } from "../../../../src/core/ports/vault.ts";
import { useAction } from "../../api/hooks.ts";
import { useMember } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Form, VERBATIM } from "../../ui/form.tsx";
import { Failure, Notice } from "../../ui/status.tsx";
import { accessTo } from "./access.ts";
import { type Draft, draftOf, saveDraft } from "./draft.ts";

interface NoteEditorProps {
  draft: Draft;
  setDraft(draft?: Draft): void;
  onDiscard?(): unknown;
}

export function NoteEditor({ draft, setDraft, onDiscard }: NoteEditorProps) {
  const navigate = useNavigate();
  const member = useMember();
  const isOwn = !draft.base || accessTo(draft.base, member) === "own";
  const save = useAction(async (what: Draft) => {
    const outcome = await saveDraft(what);
    if (!("saved" in outcome)) return outcome;
    if (!what.base) await navigate({ to: "/notes/$id", params: { id: outcome.saved.id }, replace: true });
    setDraft();
  });
  const bind = (key: "path" | "tags" | "content") => ({
    value: draft[key],
    readOnly: save.isPending,
    onChange: ({ target }: { target: { value: string } }) => setDraft({ ...draft, [key]: target.value }),
  });

  /** The draft, as if its text had been written in answer to theirs. */
  const knowing = ({ content }: Note): Draft => ({ ...draft, base: draft.base && { ...draft.base, content } });

  function keepBoth(theirs: Note) {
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
      <Field label="Text" hint="Markdown.">
        <textarea rows={14} {...bind("content")} />
      </Field>
      {isOwn && (
        <div className="columns">
          <Field
            label="Path"
            hint={`Its last part is the note’s title.${member ? " It goes in your own folder." : ""}`}
          >
            <input required={member !== undefined} placeholder="Projects/Roof" {...VERBATIM} {...bind("path")} />
          </Field>
          <Field label="Tags" hint="Parted by commas.">
            <input placeholder="home, todo" {...VERBATIM} {...bind("tags")} />
          </Field>
        </div>
      )}
      {clash && "theirs" in clash && (
        <>
          <Notice tone="bad">Someone changed the text while you were writing, so yours is not saved yet.</Notice>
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
          <Button small onClick={() => save.mutate({ ...draft, base: undefined })}>
            Save as a new note
          </Button>
        </Notice>
      )}
      <Failure error={save.error} />
      <div className="row">
        <Button type="submit" variant="primary" busy={save.isPending}>
          Save
        </Button>
        {JSON.stringify(draft) === JSON.stringify(draftOf(draft.base)) ? (
          <Button onClick={discard}>Cancel</Button>
        ) : (
          <ConfirmButton
            title="Discard your changes?"
            detail="What you wrote here is lost."
            confirm="Discard"
            action={discard}
          >
            Cancel
          </ConfirmButton>
        )}
      </div>
    </Form>
  );
}
