import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { api } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { Form, Select, VERBATIM } from "../../ui/form.tsx";
import { Page } from "../../ui/page.tsx";
import { Failure } from "../../ui/status.tsx";
import { useVaults } from "./queries.ts";
import { LABELS, reachInWords, throwWithLabels } from "./reach-words.ts";
import { TEMPLATES } from "./templates.ts";

export function NewAgentPage() {
  const navigate = useNavigate();
  const [template, setTemplate] = useState(TEMPLATES[0]);
  const { values, bind } = useChanges(template.fields);
  const [vault, setVault] = useState("default");
  const homes = useVaults().data?.vaults.flatMap((one) => (one.definitions ? one.vault : [])) ?? [];
  // A folder that was typed for another template is out of sight, so it is not granted.
  const fields = { ...values, workspace: template.needsFolder ? values.workspace : undefined };
  const create = useAction(async () => {
    const { name, systemPrompt, description, ...rest } = fields;
    const metadata = { ...rest, description: description || undefined };
    const body = { name: name.trim(), vault, systemPrompt, metadata };
    const { def } = await api("POST", "/api/agent-defs", { body }).catch(throwWithLabels);
    await navigate({ to: "/agents/$noteId", params: { noteId: def.noteId } });
  });

  return (
    <Page title="New agent" lead="Start from a template. You can change all of it afterwards.">
      <Form onSubmit={() => create.mutate()}>
        <fieldset className="group">
          <legend className="visually-hidden">Template</legend>
          <div className="columns templates">
            {TEMPLATES.map((one) => (
              <label key={one.title} className="card template">
                <input type="radio" name="template" checked={one === template} onChange={() => setTemplate(one)} />
                <strong>{one.title}</strong>
                <span className="soft small">{one.fields.description || "No instructions, and the usual reach."}</span>
              </label>
            ))}
          </div>
        </fieldset>
        <div className="card stack">
          <Field label={LABELS.name} hint="Letters, digits, - and _. Its channel gets the same name.">
            <input required {...VERBATIM} {...bind("name")} />
          </Field>
          {homes.length > 1 && (
            <Field
              label="Vault"
              hint="It holds the agent’s definition and messages, and is the one that the agent uses."
            >
              <Select options={homes} value={vault} onChange={({ target }) => setVault(target.value)} />
            </Field>
          )}
          {template.needsFolder && (
            <Field label={LABELS.workspace} hint="A folder on the machine that runs Tandem.">
              <input required placeholder="~/projects/site" {...VERBATIM} {...bind("workspace")} />
            </Field>
          )}
          <Field label={LABELS.systemPrompt}>
            <textarea rows={6} {...bind("systemPrompt")} />
          </Field>
          <p className="reach">
            {reachInWords({
              ...fields,
              vault:
                vault === "default" ? fields.vault : { access: "write", notes: "all", ...fields.vault, name: vault },
              workspace: template.needsFolder ? fields.workspace || "the folder that you name" : undefined,
            })}
          </p>
          <Failure error={create.error} />
          <div className="row">
            <Button type="submit" variant="primary" busy={create.isPending}>
              Create agent
            </Button>
          </div>
        </div>
      </Form>
    </Page>
  );
}
