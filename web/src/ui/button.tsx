import type { ComponentProps } from "react";

export interface ButtonProps extends ComponentProps<"button"> {
  variant?: "primary" | "danger" | "quiet";
  small?: boolean;
  /** Ignores presses. Unlike `disabled`, it keeps the keyboard's focus. A button that has it takes a double click as one. */
  busy?: boolean;
}

/** A link gets the same look from `className="button primary"`. */
export function Button({ variant, small, busy, className, onClick, ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      className={["button", variant, small && "small", className].filter(Boolean).join(" ")}
      aria-disabled={busy || undefined}
      onClick={(event) => (busy || (busy === false && event.detail > 1) ? event.preventDefault() : onClick?.(event))}
      {...rest}
    />
  );
}

/** A button whose only child is an icon. */
export function IconButton({ label, className = "", ...rest }: ButtonProps & { label: string }) {
  return <Button variant="quiet" className={`icon ${className}`} aria-label={label} title={label} {...rest} />;
}
