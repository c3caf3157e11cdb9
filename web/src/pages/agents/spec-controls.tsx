import { Trash2 } from "lucide-react";
import { type ComponentProps, createContext, type ReactNode, use, useState } from "react";
import type { ExtensionKind } from "../../../../src/core/extensions.ts";
import type { DefToEdit } from "../../../../src/http/api/shapes.ts";
import { Button, IconButton } from "../../ui/button.tsx";
import type { Changes } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { Select, VERBATIM } from "../../ui/form.tsx";
import type { Fields } from "./queries.ts";
import { CHOICES, LABELS } from "./reach-words.ts";

type Spec = DefToEdit & Changes<Fields>;

export const SpecContext = createContext<Spec | undefined>(undefined);
export const useSpec = () => use(SpecContext) as Spec;

/** A fold of the form. It starts open if it holds a field that the note has wrong. */
export function Group(props: { title: string; fields: (keyof Fields)[]; children: ReactNode }) {
  const { def, notInService } = useSpec();
  const [startsOpen] = useState(() =>
    props.fields.some((field) => notInService.includes(field) || def.reason?.startsWith(`"${field}`)),
  );
  return (
    <details className="spec-group" open={startsOpen}>
      <summary>{props.title}</summary>
      <div className="stack">{props.children}</div>
    </details>
  );
}

/** A field's hint, and what it would mean to change the field while the note and the agent differ on it. */
export function Hint({ field, children }: { field: keyof Fields; children?: ReactNode }) {
  const { def, notInService } = useSpec();
  return (
    <>
      {children}{" "}
      {def.pending.includes(field) && (
        <mark>A change to this waits for you. Editing it here replaces that request.</mark>
      )}
      {notInService.includes(field) && (
        <mark>The note asks for this, and it is not in service. If you edit it, you grant all of it.</mark>
      )}
    </>
  );
}

type Control<Key extends keyof Fields> = { field: Key; hint?: ReactNode };

export function SpecField({
  field,
  hint,
  children,
}: Control<keyof Fields> & Pick<ComponentProps<typeof Field>, "children">) {
  return (
    <Field label={LABELS[field]} hint={<Hint field={field}>{hint}</Hint>}>
      {children}
    </Field>
  );
}

export function Text({ field, hint, ...input }: Control<keyof Fields> & ComponentProps<"input">) {
  return (
    <SpecField field={field} hint={hint}>
      <input {...VERBATIM} {...input} {...useSpec().bind(field)} />
    </SpecField>
  );
}

export function Choice({ field, hint }: Control<keyof typeof CHOICES>) {
  return (
    <SpecField field={field} hint={hint}>
      <Select options={CHOICES[field]} {...useSpec().bind(field)} />
    </SpecField>
  );
}

/** The props of a textarea that holds a list, an item on each line. */
export function lines(items: string[], onChange: (items: string[]) => void): ComponentProps<"textarea"> {
  return {
    ...VERBATIM,
    rows: Math.min(Math.max(items.length, 2), 8),
    value: items.join("\n"),
    onChange: ({ target }) => onChange(target.value === "" ? [] : target.value.split("\n")),
  };
}

export function Lines({
  field,
  hint,
  placeholder,
}: Control<ExtensionKind | "egress" | "path" | "disallowedTools" | "askBefore"> & { placeholder: string }) {
  const { values, set } = useSpec();
  return (
    <SpecField field={field} hint={hint}>
      <textarea placeholder={placeholder} {...lines(values[field], (items) => set(field, items))} />
    </SpecField>
  );
}

type ListField = "mounts" | "channels" | "otherMcps";

interface EntriesProps<Key extends ListField> extends Control<Key> {
  /** The words on each button that adds an entry, and the entry that it adds. */
  additions: Record<string, Fields[Key][number]>;
  children(entry: Fields[Key][number], change: (changes: Partial<Fields[Key][number]>) => void): ReactNode;
}

/** A list whose entries have several parts. */
export function Entries<Key extends ListField>({ field, hint, additions, children }: EntriesProps<Key>) {
  const { values, set } = useSpec();
  const entries: Fields[Key][number][] = values[field];
  const setAll = (all: typeof entries) => set(field, all as Fields[Key]);
  return (
    <fieldset className="group">
      <legend>{LABELS[field]}</legend>
      <div className="stack entries">
        <p className="soft small">
          <Hint field={field}>{hint}</Hint>
        </p>
        {entries.map((entry, index) => (
          <div key={index} className="entry">
            <div className="columns">
              {children(entry, (changes) => setAll(entries.with(index, { ...entry, ...changes })))}
            </div>
            <IconButton
              label={`Remove entry ${index + 1} of ${LABELS[field]}`}
              onClick={() => setAll(entries.toSpliced(index, 1))}
            >
              <Trash2 />
            </IconButton>
          </div>
        ))}
        <div className="row">
          {Object.entries(additions).map(([words, entry]) => (
            <Button key={words} small onClick={() => setAll([...entries, entry])}>
              {words}
            </Button>
          ))}
        </div>
      </div>
    </fieldset>
  );
}

export function Part({
  label,
  value = "",
  onChange,
  placeholder,
}: {
  label: string;
  value?: string;
  placeholder?: string;
  onChange(value: string): void;
}) {
  return (
    <Field label={label}>
      <input {...VERBATIM} value={value} placeholder={placeholder} onChange={({ target }) => onChange(target.value)} />
    </Field>
  );
}
