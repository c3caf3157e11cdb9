import { useState } from "react";
import { api } from "../../api/client.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Check, FormDialog, VERBATIM } from "../../ui/form.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";
import { useCredentials } from "../agents/queries.ts";

const DEFAULT = "operator";

const called = (name: string) => (name === DEFAULT ? "the default credential" : name);
const CREDENTIAL = "/api/credentials/claude/{name}";

export function Credentials() {
  const [editing, setEditing] = useState<string>();
  const query = useCredentials();
  const actionsOn = (name: string) => (
    <>
      <Button small aria-label={`Replace ${called(name)}`} onClick={() => setEditing(name)}>
        Replace
      </Button>
      <ConfirmButton
        small
        aria-label={`Remove ${called(name)}`}
        title={`Remove ${called(name)}?`}
        detail="Messages to the agents that use it will wait until there is another."
        confirm="Remove"
        action={() => remove(name)}
      >
        Remove
      </ConfirmButton>
    </>
  );
  const addDefault = (
    <Button small variant="primary" onClick={() => setEditing(DEFAULT)}>
      Add a key
    </Button>
  );

  return (
    <Card
      anchor="credentials"
      title="Credentials"
      actions={<Button onClick={() => setEditing("")}>Add a credential</Button>}
    >
      <Loaded query={query}>
        {({ defaultSet, channels: names }) => (
          <Items>
            <Item
              title={<>Default {defaultSet ? <Badge tone="good">Set</Badge> : <Badge tone="warn">Not set</Badge>}</>}
              actions={defaultSet ? actionsOn(DEFAULT) : addDefault}
            >
              <p className="soft small">Pays for every agent that names no other. No agent ever sees it.</p>
            </Item>
            {names.map((name) => (
              <Item key={name} title={name} actions={actionsOn(name)} />
            ))}
          </Items>
        )}
      </Loaded>
      {editing !== undefined && (
        <CredentialDialog
          name={editing}
          taken={[...(query.data?.defaultSet ? [DEFAULT] : []), ...(query.data?.channels ?? [])]}
          onClose={() => setEditing(undefined)}
        />
      )}
    </Card>
  );
}

async function remove(name: string): Promise<void> {
  const { removed } = await api("DELETE", CREDENTIAL, { path: { name } });
  if (!removed && name === DEFAULT) {
    throw new Error(
      "It is not stored here, but comes from how Tandem was started. Unset TANDEM_API_KEY or TANDEM_OAUTH_TOKEN, and start it again.",
    );
  }
}

export function CredentialDialog({ name: given, taken, onClose }: { name: string; taken: string[]; onClose(): void }) {
  const { values, bind, set } = useChanges({ name: given, token: "", url: "", check: true });

  async function save() {
    const name = values.name.trim();
    if (!given && [DEFAULT, ...taken].includes(name))
      throw new Error(`There is already a credential named ${name}. Choose another name.`);
    const credential = { token: values.token, url: values.url.trim() || undefined };
    if (values.check) {
      const { finding } = await api("POST", "/api/credentials/check", { body: credential });
      if (finding.status === "fail") throw new Error(`${finding.detail} ${finding.fix ?? ""}`);
    }
    await api("POST", CREDENTIAL, { path: { name }, body: credential });
  }

  return (
    <FormDialog
      title={given ? `Set ${called(given)}` : "Add a credential"}
      submit="Store"
      replaces={taken.includes(given) && called(given)}
      action={save}
      onClose={onClose}
    >
      {!given && (
        <Field label="Name" hint="Agents choose it by this name. An agent of the same name uses it by itself.">
          <input required pattern=".*\S.*" {...VERBATIM} {...bind("name")} />
        </Field>
      )}
      <Field label="Key" hint="An API key, or your own token from claude setup-token.">
        <input required type="password" {...VERBATIM} {...bind("token")} />
      </Field>
      <Field label="Server" hint="Only for a server other than Anthropic’s that speaks its API.">
        <input type="url" placeholder="https://…" {...VERBATIM} {...bind("url")} />
      </Field>
      <Check checked={values.check} onChange={({ target }) => set("check", target.checked)}>
        Try it first, which costs nothing
      </Check>
    </FormDialog>
  );
}
