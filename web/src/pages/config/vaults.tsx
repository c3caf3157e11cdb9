import { Link } from "@tanstack/react-router";
import { useState } from "react";
import type { VaultStatus } from "../../../../src/core/ports/vaults.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Check, FormDialog, VERBATIM } from "../../ui/form.tsx";
import { plural, Time } from "../../ui/format.tsx";
import { Item, Items, Remark } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";
import { useVaultNames, useVaults } from "../agents/queries.ts";
import { FolderDialog } from "./folder-dialog.tsx";

const HOW_IT_IS_READ = {
  registered: "It tells Tandem of new notes at once.",
  unsupported: "It is too old to take triggers, so Tandem polls it.",
  refused: "Triggers take an admin token, so Tandem polls it.",
  "no-address": "It has no address at which to call Tandem, so Tandem polls it.",
};

const deliveries = (count: number) => (count === 1 ? "1 delivery waits" : `${count} deliveries wait`);

export function Vaults() {
  const [editing, setEditing] = useState<{ vault?: VaultStatus; isFolder?: boolean }>();
  const Editor = editing?.isFolder || editing?.vault?.folder ? FolderDialog : VaultDialog;
  const actions = (
    <>
      <Button onClick={() => setEditing({ isFolder: true })}>Add a folder</Button>
      <Button onClick={() => setEditing({})}>Add a vault</Button>
    </>
  );
  return (
    <Card anchor="vaults" title="Vaults" actions={actions}>
      <Loaded query={useVaults()}>
        {({ vaults }) => (
          <Items>
            {vaults.map((vault) => (
              <VaultItem key={vault.vault} vault={vault} onEdit={() => setEditing({ vault })} />
            ))}
          </Items>
        )}
      </Loaded>
      {editing && <Editor vault={editing.vault} onClose={() => setEditing(undefined)} />}
    </Card>
  );
}

/** With `onEdit`, it can be changed and removed. */
export function VaultItem({ vault, onEdit }: { vault: VaultStatus; onEdit?(): void }) {
  const {
    vault: name,
    remoteName,
    url,
    state,
    since,
    problem,
    warning,
    triggers,
    waiting,
    folder,
    notes,
    unread = [],
  } = vault;
  const place = folder ?? (remoteName && `${url}/vault/${remoteName}`);
  const history = folder ? " Their earlier versions and the trash are gone for good." : "";
  const loss = waiting > 0 ? ` ${deliveries(waiting)} for it, and will be dropped.` : "";
  return (
    <Item
      title={
        <>
          {onEdit ? name : `The vault ${name}`}
          {place && (state === "up" ? <Badge tone="good">Up</Badge> : <Badge tone="bad">Down</Badge>)}
          {remoteName && waiting > 0 && <Badge tone="warn">{deliveries(waiting)}</Badge>}
        </>
      }
      actions={
        place &&
        onEdit && (
          <>
            <Button small aria-label={`Change the vault ${name}`} onClick={onEdit}>
              Change
            </Button>
            <ConfirmButton
              small
              aria-label={`Remove the vault ${name}`}
              title={`Remove the vault ${name}?`}
              detail={`Its agents and jobs go out of service. Its notes stay where they are.${history}${loss}`}
              confirm="Remove"
              action={() =>
                api("DELETE", "/api/agent-vaults/{vault}", {
                  path: { vault: name },
                  query: { force: String(waiting > 0) },
                })
              }
            >
              Remove
            </ConfirmButton>
          </>
        )
      }
    >
      <p className="soft small">
        {place ? <code>{place}</code> : "Tandem’s own vault."}
        {notes !== undefined && (
          <>
            {" It has "}
            <Link to="/notes" search={{ vault: name }}>
              {plural(notes, "note")}
            </Link>
            .
          </>
        )}
        {!vault.definitions && " It defines no agents."}
        {state === "up" && triggers && ` ${HOW_IT_IS_READ[triggers]}`}
      </p>
      {(problem ?? warning) && (
        <p className="small">
          {problem && since && (
            <>
              Since <Time at={since} />.{" "}
            </>
          )}
          <Remark text={problem ?? warning} />
        </p>
      )}
      {unread.length > 0 && (
        <details className="small">
          <summary>List the unread files</summary>
          <ul>
            {unread.map(({ file, problem }) => (
              <li key={file}>
                <code>{file}</code>: <Remark text={problem} />
              </li>
            ))}
          </ul>
        </details>
      )}
    </Item>
  );
}

interface VaultDialogProps {
  vault?: VaultStatus;
  /** The stored token cannot be read, so a new one is needed and replaces nothing. */
  isTokenLost?: boolean;
  onClose(): void;
}

export function VaultDialog({ vault: old, isTokenLost, onClose }: VaultDialogProps) {
  const installed = useApi("/api/vaults").data?.installed ?? [];
  const { values, bind, set } = useChanges({
    vault: old?.remoteName ?? "",
    name: old?.vault ?? "",
    url: old?.url ?? "",
    token: "",
    definitions: old?.definitions ?? true,
  });
  // Adding a vault under a name that is taken changes that one.
  const name = values.name.trim() || (values.vault === "default" ? "remote-default" : values.vault.trim());
  const isReplacing = useVaultNames().includes(name) && values.token.trim() !== "" && !isTokenLost;

  function save() {
    const { vault, definitions, ...optional } = values;
    const given = Object.entries(optional).filter(([, text]) => text.trim() !== "");
    return api("POST", "/api/agent-vaults", { body: { vault, definitions, ...Object.fromEntries(given) } });
  }

  return (
    <FormDialog
      title={old ? `Change ${old.vault}` : "Add a vault"}
      submit="Save"
      replaces={isReplacing && `the token of the vault ${name}`}
      action={save}
      onClose={onClose}
    >
      {!old && (
        <div className="columns">
          <Field label="Vault" hint="Its name on its server.">
            <input required list="installed-vaults" {...VERBATIM} {...bind("vault")} />
          </Field>
          <Field label="Name in Tandem" hint="Only if that name is taken here.">
            <input
              placeholder={values.vault === "default" ? "remote-default" : values.vault}
              {...VERBATIM}
              {...bind("name")}
            />
          </Field>
          <datalist id="installed-vaults">
            {installed.map(({ vault }) => (
              <option key={vault} value={vault} />
            ))}
          </datalist>
        </div>
      )}
      <Field label="Server" hint="Leave it empty for a vault of your hub.">
        <input type="url" placeholder="http://127.0.0.1:1940" {...VERBATIM} {...bind("url")} />
      </Field>
      <Field
        label="Token"
        hint={
          old && !isTokenLost
            ? "Leave it empty to keep things as they are."
            : "With write or admin access. Leave it empty to have your hub mint tokens."
        }
      >
        <input type="password" {...VERBATIM} {...bind("token")} />
      </Field>
      {!old?.definitions && (
        <Check checked={values.definitions} onChange={({ target }) => set("definitions", target.checked)}>
          Run the agents that it defines
        </Check>
      )}
      {!old && (
        <p className="soft small">
          Whoever can write to it can talk to its agents. Messages that are already in it are not answered.
        </p>
      )}
    </FormDialog>
  );
}
