import { X } from "lucide-react";
import { type MouseEvent, type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import { useAction, withoutPolling } from "../api/hooks.ts";
import { Button, type ButtonProps, IconButton } from "./button.tsx";
import { Failure } from "./status.tsx";
import { isTouch } from "./touch.ts";

interface DialogProps {
  title: string;
  /** It is mostly for choosing, so a tap beside it closes it, and no field calls up a phone's keyboard. */
  isMenu?: boolean;
  onClose(): void;
  children: ReactNode;
}

/** A modal dialog, open for as long as it is rendered. Its first field gets the focus. */
export function Dialog({ title, isMenu, onClose, children }: DialogProps) {
  const id = useId();
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    if (!(isMenu && isTouch())) dialog?.querySelector<HTMLElement>("input, textarea, select")?.focus();
    // Closing, unlike removal, gives the focus back.
    return () => dialog?.close();
  }, [isMenu]);

  function onClick({ target, currentTarget, clientX: x, clientY: y }: MouseEvent) {
    const { left, right, top, bottom } = currentTarget.getBoundingClientRect();
    // The backdrop's clicks come to the dialog, like those on its padding.
    if (isMenu && target === currentTarget && (x < left || x > right || y < top || y > bottom)) onClose();
  }

  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: Escape closes it too
    <dialog
      ref={ref}
      onClick={onClick}
      className="dialog"
      aria-labelledby={id}
      onClose={() => ref.current?.open === false && onClose()}
    >
      <div className="stack">
        <div className="heading-row">
          <h2 id={id}>{title}</h2>
          <IconButton label="Close" onClick={onClose}>
            <X />
          </IconButton>
        </div>
        {children}
      </div>
    </dialog>
  );
}

interface Question {
  title: string;
  /** What will happen. */
  detail: ReactNode;
  /** The words on the button that does it. */
  confirm: string;
  action(): Promise<unknown>;
}

/** Asks before `action`, and shows why if it fails. */
export function ConfirmDialog({ title, detail, confirm, action, onClose }: Question & { onClose(): void }) {
  const act = useAction(() => withoutPolling(action));
  return (
    <Dialog title={title} onClose={onClose}>
      <div>{detail}</div>
      <Failure error={act.error} />
      <div className="row dialog-actions">
        <Button onClick={onClose}>Cancel</Button>
        <Button variant="danger" busy={act.isPending} onClick={() => act.mutate(undefined, { onSuccess: onClose })}>
          {confirm}
        </Button>
      </div>
    </Dialog>
  );
}

export function ConfirmButton({ title, detail, confirm, action, ...button }: Question & ButtonProps) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <Button {...button} onClick={() => setAsking(true)} />
      {asking && <ConfirmDialog {...{ title, detail, confirm, action }} onClose={() => setAsking(false)} />}
    </>
  );
}
