import type { DefToEdit } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { useChanges } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { EditForm, VERBATIM } from "../../ui/form.tsx";
import { Card } from "../../ui/page.tsx";
import { OwnSetup } from "./own-setup.tsx";
import type { Fields } from "./queries.ts";
import { reachInWords, throwWithLabels } from "./reach-words.ts";
import { SpecContext } from "./spec-controls.tsx";
import { Basics, Connections, Files, Limits, Network, Running, Sharing } from "./spec-groups.tsx";

/** Every field of a definition. Only those that were changed are sent, since whatever the owner states counts as granted. */
export function SpecForm(editable: DefToEdit) {
  const { def, fields, unread } = editable;
  const form = useChanges<Fields>(fields);
  const raw = useChanges(unread);

  function save() {
    const { systemPrompt, ...changed } = form.changes;
    const stated = Object.entries({ ...raw.changes, ...changed }).map(([key, value]) => [
      key,
      value === "" ? null : (value ?? null),
    ]);
    const body = { systemPrompt, metadata: Object.fromEntries(stated) };
    return api("PATCH", "/api/agent-defs/{noteId}", { path: { noteId: def.noteId }, body }).catch(throwWithLabels);
  }

  function reset() {
    form.reset();
    raw.reset();
  }

  const isInForce = def.inService && def.status !== "error" && !form.isChanged;
  return (
    <Card title="Settings">
      <p className="reach">
        <strong>{isInForce ? "What it can reach." : "What it would reach with these settings."}</strong>{" "}
        {reachInWords(form.values)}
      </p>
      <EditForm isChanged={form.isChanged || raw.isChanged} reset={reset} action={save}>
        {Object.keys(unread).map((key) => (
          <Field
            key={key}
            label={`“${key}”, as the note has it`}
            hint="Tandem cannot use this. Correct it, or empty it to get the default."
          >
            <textarea rows={1} {...VERBATIM} {...raw.bind(key)} />
          </Field>
        ))}
        <SpecContext value={{ ...editable, ...form }}>
          <Basics />
          <div>
            <Files />
            <OwnSetup />
            <Network />
            <Connections />
            <Limits />
            <Sharing />
            <Running />
          </div>
        </SpecContext>
      </EditForm>
    </Card>
  );
}
