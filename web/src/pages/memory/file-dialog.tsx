import { useState } from "react";
import type { MemoryText } from "../../../../src/core/ports/memory.ts";
import { ApiError, api, type Input } from "../../api/client.ts";
import { useAction, useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Form } from "../../ui/form.tsx";
import { Failure, Loaded, Notice } from "../../ui/status.tsx";

export const FILE = "/api/channels/{channel}/memory/file";

interface FileProps {
  address: Pick<Input<"GET", typeof FILE>, "path" | "query">;
  canChange: boolean;
  onClose(): void;
}

/** Shows a memory file as plain text, to edit. */
export function FileDialog(props: FileProps) {
  const file = useApi(FILE, { ...props.address, gcTime: 0 });
  return (
    <Dialog title={props.address.query.name} onClose={props.onClose}>
      <Loaded query={file}>{(first) => <Editor {...props} first={first} />}</Loaded>
    </Dialog>
  );
}

function Editor({ address, canChange, onClose, first }: FileProps & { first: MemoryText }) {
  // The version moves on only once the reader has been shown the text that it stands for.
  const [draft, setDraft] = useState(first);
  const [newer, setNewer] = useState<string>();
  const save = useAction(async () => {
    try {
      await api("PUT", FILE, { ...address, body: draft });
      onClose();
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "conflict")) throw error;
      const { text, version } = await api("GET", FILE, address);
      setNewer(text);
      setDraft((typed) => ({ ...typed, version }));
    }
  });
  return (
    <Form onSubmit={() => save.mutate()}>
      {newer !== undefined && (
        <>
          <Notice tone="warn">Not saved: the file has changed since you opened it. Saving now replaces this.</Notice>
          <Field label="What it says now">
            <textarea readOnly rows={5} value={newer} />
          </Field>
        </>
      )}
      <Field label="Text">
        <textarea
          rows={newer === undefined ? 14 : 7}
          readOnly={!canChange}
          value={draft.text}
          onChange={({ target }) => setDraft({ ...draft, text: target.value })}
        />
      </Field>
      <Failure error={save.error} />
      {canChange && (
        <div className="row dialog-actions">
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" variant="primary" busy={save.isPending}>
            {newer === undefined ? "Save" : "Replace it"}
          </Button>
        </div>
      )}
    </Form>
  );
}
