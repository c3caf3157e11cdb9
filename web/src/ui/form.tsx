import "./form.css";
import { useBlocker } from "@tanstack/react-router";
import { type ComponentProps, type ReactNode, useState } from "react";
import { useAction } from "../api/hooks.ts";
import { Button, type ButtonProps } from "./button.tsx";
import { ConfirmDialog, Dialog } from "./dialog.tsx";
import { Failure } from "./status.tsx";

interface FormProps {
  action(): Promise<unknown>;
  children: ReactNode;
}

/** A button that does one thing at once, and shows why if that fails. */
export function ActionButton({ action, ...button }: ButtonProps & Pick<FormProps, "action">) {
  const act = useAction(action);
  return (
    <>
      <Button {...button} busy={act.isPending} onClick={() => act.mutate()} />
      <Failure error={act.error} />
    </>
  );
}

export function Form({ onSubmit, ...form }: ComponentProps<"form"> & { onSubmit(): void }) {
  return (
    <form
      className="stack"
      {...form}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    />
  );
}

interface FormDialogProps extends FormProps {
  title: string;
  submit: string;
  /** The stored secret that submitting would overwrite, if any. The owner is then asked first. */
  replaces?: string | false;
  onClose(): void;
}

/** A form in a dialog, which closes once its action has succeeded. */
export function FormDialog({ title, submit, replaces, action, onClose, children }: FormDialogProps) {
  const [asking, setAsking] = useState(false);
  const act = useAction(action);
  const run = async () => act.mutate(undefined, { onSuccess: onClose });
  return (
    <Dialog title={title} onClose={onClose}>
      {asking && replaces && (
        <ConfirmDialog
          title={`Replace ${replaces}?`}
          detail="The stored value cannot be brought back."
          confirm="Replace"
          action={run}
          onClose={() => setAsking(false)}
        />
      )}
      <Form onSubmit={() => (replaces ? setAsking(true) : run())}>
        {children}
        <Failure error={act.error} />
        <div className="row dialog-actions">
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" variant="primary" busy={act.isPending}>
            {submit}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}

/** A form for what is already stored. Its buttons stay in sight while it has changes, and leaving it then asks first. */
export function EditForm({ isChanged, reset, action, children }: FormProps & { isChanged: boolean; reset(): void }) {
  const save = useAction(action);
  useBlocker({
    disabled: !isChanged,
    shouldBlockFn: ({ current, next }) =>
      current.pathname !== next.pathname && !confirm("Leave without saving your changes?"),
  });
  function discard() {
    reset();
    save.reset();
  }
  return (
    <Form onSubmit={() => save.mutate(undefined, { onSuccess: reset })}>
      {children}
      <div className={`stack save-bar ${isChanged ? "changed" : ""}`}>
        <Failure error={save.error} />
        <div className="row">
          <Button type="submit" variant="primary" busy={save.isPending || !isChanged}>
            Save changes
          </Button>
          {isChanged && <Button onClick={discard}>Discard</Button>}
          <span className="soft small" role="status">
            {save.isSuccess && !isChanged && "Saved."}
          </span>
        </div>
      </div>
    </Form>
  );
}

type Options = Record<string, string> | string[];

/** `none` names the empty choice. A value that is not among the options is offered too, so that it is never misread. */
export function Select({ options, none, ...select }: ComponentProps<"select"> & { options: Options; none?: string }) {
  const named = Array.isArray(options) ? options.map((name) => [name, name]) : Object.entries(options);
  const isListed = !select.value || named.some(([value]) => value === select.value);
  return (
    <select {...select}>
      {none && <option value="">{none}</option>}
      {!isListed && <option>{select.value}</option>}
      {named.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function Check({ children, ...input }: ComponentProps<"input">) {
  return (
    <label className="check">
      <input type="checkbox" {...input} />
      <span>{children}</span>
    </label>
  );
}

/** Ticks any of `options`. */
export function Checks(props: {
  legend: string;
  options: Record<string, string>;
  value: string[];
  onChange(value: string[]): void;
}) {
  const { legend, options, value, onChange } = props;
  return (
    <fieldset className="group">
      <legend>{legend}</legend>
      <div className="checks">
        {Object.entries(options).map(([option, label]) => (
          <Check
            key={option}
            checked={value.includes(option)}
            onChange={({ target }) =>
              onChange(target.checked ? [...value, option] : value.filter((one) => one !== option))
            }
          >
            {label}
          </Check>
        ))}
      </div>
    </fieldset>
  );
}

/** For names, paths and keys, which a phone must not correct. */
export const VERBATIM = { autoCapitalize: "none", autoCorrect: "off", autoComplete: "off", spellCheck: false } as const;

/** The tags in text such as `home, to do` or `#home #todo`. */
export const tagsIn = (text: string) => [
  ...new Set(text.split(/,|\s(?=#)/).flatMap((tag) => tag.trim().replace(/^#+/, "") || [])),
];
