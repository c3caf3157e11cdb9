import "./people.css";
import { useState } from "react";
import type { ListedPerson } from "../../../../src/core/person.ts";
import { api, downloadFrom } from "../../api/client.ts";
import { useAction, useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton, ConfirmDialog } from "../../ui/dialog.tsx";
import { Check } from "../../ui/form.tsx";
import { Failure, Loaded } from "../../ui/status.tsx";
import { PERSON } from "./queries.ts";

const remove = (person: string, data: "keep" | "delete") =>
  api("DELETE", PERSON, { path: { person }, query: { data } });

const downloadData = (person: string, thisNodeOnly?: "true") =>
  downloadFrom("/api/people/{person}/export", { path: { person }, query: { thisNodeOnly } });

export function RemoveDialog({ person: { id, name }, onClose }: { person: ListedPerson; onClose(): void }) {
  const [keeps, setKeeps] = useState(true);
  // It is not read again after the removal, when there may be nobody to read about.
  const described = useApi(PERSON, { path: { person: id }, staleTime: "static", gcTime: 0 });

  async function action() {
    await remove(id, keeps ? "keep" : "delete");
    if (!keeps) return;
    await downloadData(id).catch((error: Error) => {
      throw new Error(`${name} is removed, and their data is kept. The download failed: ${error.message}`);
    });
  }

  const detail = (
    <div className="stack">
      <p>They are shut out at once, in every browser and chat.</p>
      <Loaded query={described}>
        {({ consequences }) =>
          consequences.length > 0 && (
            <ul>
              {consequences.map((sentence) => (
                <li key={sentence}>{sentence}</li>
              ))}
            </ul>
          )
        }
      </Loaded>
      <fieldset className="group data-choice">
        <legend>Their messages, notes and files</legend>
        <Check type="radio" name="data" checked={keeps} onChange={() => setKeeps(true)}>
          Export them. <span className="soft">You get a download, and Tandem keeps them until you delete them.</span>
        </Check>
        <Check type="radio" name="data" checked={!keeps} onChange={() => setKeeps(false)}>
          Delete them for good. <span className="soft">This cannot be undone. Earlier backups still hold them.</span>
        </Check>
      </fieldset>
    </div>
  );
  const confirm = keeps ? "Remove and export" : "Remove and delete";
  return <ConfirmDialog title={`Remove ${name}?`} {...{ detail, confirm, action, onClose }} />;
}

/** What can be done with the data that a removed person has left. */
export function KeptDataActions({ person: { id, name } }: { person: ListedPerson }) {
  const download = useAction((thisNodeOnly?: "true") => downloadData(id, thisNodeOnly));
  return (
    <>
      <Button
        small
        aria-label={`Download data of ${name}`}
        busy={download.isPending}
        onClick={() => download.mutate(undefined)}
      >
        Download data
      </Button>
      <ConfirmButton
        small
        aria-label={`Delete data of ${name}`}
        title={`Delete the data of ${name}?`}
        detail="Their messages, notes, files and schedules are deleted. This cannot be undone."
        confirm="Delete for good"
        action={() => remove(id, "delete")}
      >
        Delete data
      </ConfirmButton>
      <Failure error={download.error} />
      {download.error?.message.includes("thisNodeOnly") && (
        <Button small onClick={() => download.mutate("true")}>
          Download what this node has
        </Button>
      )}
    </>
  );
}
