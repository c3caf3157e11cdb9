import type { VaultStatus } from "../../../../src/core/ports/vaults.ts";
import { api } from "../../api/client.ts";
import { useChanges } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { Check, FormDialog, VERBATIM } from "../../ui/form.tsx";
import { useVaultNames } from "../agents/queries.ts";

/** Adds a folder of Markdown as a vault, or says where one has moved to. */
export function FolderDialog({ vault: old, onClose }: { vault?: VaultStatus; onClose(): void }) {
  const names = useVaultNames();
  const { values, bind, set } = useChanges({
    vault: old?.vault ?? "",
    folder: old?.folder ?? "",
    definitions: old?.definitions ?? true,
  });

  async function save() {
    const vault = values.vault.trim();
    // The route would point that vault at this folder.
    if (!old && names.includes(vault)) throw new Error(`There is a vault named ${vault} already. Choose another name.`);
    return api("POST", "/api/agent-vaults", { body: { ...values, vault } });
  }

  return (
    <FormDialog title={old ? `Change ${old.vault}` : "Add a folder"} submit="Save" action={save} onClose={onClose}>
      {!old && (
        <Field label="Name" hint="Letters, digits, - and _.">
          <input required placeholder="notes" {...VERBATIM} {...bind("vault")} />
        </Field>
      )}
      <Field
        label="Folder"
        hint="An Obsidian vault, or any folder of Markdown. Give its full path on the machine that runs Tandem."
      >
        <input required placeholder="/home/me/Notes" {...VERBATIM} {...bind("folder")} />
      </Field>
      {!old?.definitions && (
        <Check checked={values.definitions} onChange={({ target }) => set("definitions", target.checked)}>
          Run the agents that it defines
        </Check>
      )}
      <p className="soft small">
        The files stay where they are. Tandem changes one only when you or an agent edit its note.
      </p>
    </FormDialog>
  );
}
