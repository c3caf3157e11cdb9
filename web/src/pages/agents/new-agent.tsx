import { Link, useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { api, detailsOf } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { Form, Select, VERBATIM } from "../../ui/form.tsx";
import { Page } from "../../ui/page.tsx";
import { Failure, Notice } from "../../ui/status.tsx";
import { useDefs, useVaults } from "./queries.ts";
import { CHOICES, LABELS, reachInWords, SETUP_HINT, throwWithLabels } from "./reach-words.ts";
import { TEMPLATES } from "./templates.ts";

export function NewAgentPage() {
  const navigate = useNavigate();
  const [template, setTemplate] = useState(TEMPLATES[0]);
  const { values, bind, set } = useChanges(template.fields);
  const [vault, setVault] = useState("default");
  const homes = useVaults().data?.vaults.flatMap((one) => (one.definitions ? one.vault : [])) ?? [];
  // A folder that was typed for another template is out of sight, so it is not granted.
  const { workspace, checkout, setup, ...others } = values;
  const hasCopies = template.needsFolder && checkout === "per-thread";
  const fields: typeof values = {
    ...others,
    ...(template.needsFolder && { workspace, checkout }),
    ...(hasCopies && setup && { setup }),
  };
  const create = useAction(async () => {
    const { name, systemPrompt, description, ...rest } = fields;
    const metadata = { ...rest, description: description || undefined };
    const body = { name: name.trim(), vault, systemPrompt, metadata };
    const { def } = await api("POST", "/api/agent-defs", { body }).catch(throwWithLabels);
    await navigate({ to: "/agents/$noteId", params: { noteId: def.noteId } });
  });
  const defs = useDefs().data?.defs ?? [];
  const namesake = defs.find(({ name }) => name !== "" && name === values.name.trim());
  const { notARepository } = detailsOf(create.error);

  function workInPlace() {
    set("checkout", "in-place");
    create.reset();
  }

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
          {namesake && !create.isPending && (
            <Notice tone="warn">
              <div className="row">
                There is already an agent named {namesake.name}.
                <Button small onClick={() => set("name", freeName(namesake.name, defs))}>
                  Use {freeName(namesake.name, defs)}
                </Button>
                <Link className="button small" to="/agents/$noteId" params={{ noteId: namesake.noteId }}>
                  Open it
                </Link>
              </div>
            </Notice>
          )}
          {homes.length > 1 && (
            <Field
              label="Vault"
              hint="It holds the agent’s definition and messages, and is the one that the agent uses."
            >
              <Select options={homes} value={vault} onChange={({ target }) => setVault(target.value)} />
            </Field>
          )}
          {template.needsFolder && (
            <div className="columns">
              <Field label={LABELS.workspace} hint="A folder on the machine that runs Tandem.">
                <input required placeholder="~/projects/site" {...VERBATIM} {...bind("workspace")} />
              </Field>
              <Field label={LABELS.checkout}>
                <Select options={CHOICES.checkout} {...bind("checkout")} />
              </Field>
            </div>
          )}
          {hasCopies && (
            <Field label={LABELS.setup} hint={SETUP_HINT}>
              <input placeholder="npm ci" {...VERBATIM} {...bind("setup")} />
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
          {typeof notARepository === "string" ? (
            <Notice tone="bad">
              <div className="stack">
                <p>
                  <code>{notARepository}</code> is not the top of a git repository, so threads cannot have copies of it.
                  Name that top, or run <code>git init</code> and commit there. Or the agent can change the folder
                  itself, and you can still review and undo each turn.
                </p>
                <div className="row">
                  <Button onClick={workInPlace}>Work in the folder itself</Button>
                </div>
              </div>
            </Notice>
          ) : (
            !namesake && <Failure error={create.error} />
          )}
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

function freeName(taken: string, defs: { name: string }[]): string {
  let number = 2;
  while (defs.some(({ name }) => name === `${taken}-${number}`)) number++;
  return `${taken}-${number}`;
}
