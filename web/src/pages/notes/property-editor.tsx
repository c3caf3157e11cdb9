import { X } from "lucide-react";
import { Button, IconButton } from "../../ui/button.tsx";
import { VERBATIM } from "../../ui/form.tsx";
import type { Draft } from "./draft.ts";
import { isLines, type PropertyRow } from "./properties.ts";

export function PropertyEditor({ draft, onChange }: { draft: Draft; onChange(rows: PropertyRow[]): void }) {
  const rows = draft.properties;
  return (
    <fieldset className="group property-rows">
      <legend>Properties</legend>
      {[...rows.entries()].map(([place, row]) => {
        const bind = (key: "name" | "text") => ({
          value: row[key],
          onChange: ({ target }: { target: { value: string } }) =>
            onChange(rows.with(place, { ...row, [key]: target.value })),
        });
        const called = row.name || `property ${place + 1}`;
        const isList = row.was !== undefined && isLines(draft.base?.metadata[row.was]);
        return (
          <div key={place}>
            <input aria-label={`Name of property ${place + 1}`} placeholder="Name" {...VERBATIM} {...bind("name")} />
            <textarea
              aria-label={`Value of ${called}`}
              placeholder={isList ? "One item to a line" : "Value"}
              rows={Math.min(row.text.split("\n").length, 8)}
              {...bind("text")}
            />
            <IconButton label={`Remove ${called}`} onClick={() => onChange(rows.toSpliced(place, 1))}>
              <X />
            </IconButton>
          </div>
        );
      })}
      <Button small onClick={() => onChange([...rows, { name: "", text: "" }])}>
        Add a property
      </Button>
    </fieldset>
  );
}
