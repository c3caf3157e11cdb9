import "./items.css";
import { Children, type ReactNode } from "react";
import { onScreen } from "./on-screen.ts";

/** A ruled list. Without items it shows `empty`. */
export function Items({ empty, children }: { empty?: ReactNode; children: ReactNode }) {
  if (Children.toArray(children).length === 0) return empty && <p className="soft">{empty}</p>;
  return <ul className="items plain-list">{children}</ul>;
}

export function Item({ title, actions, children }: { title: ReactNode; actions?: ReactNode; children?: ReactNode }) {
  return (
    <li className="item">
      <div className="item-text">
        <div className="row item-title">{title}</div>
        {children}
      </div>
      {actions && <div className="row">{actions}</div>}
    </li>
  );
}

/** A sentence of the daemon's, which puts code in backticks. */
export function Remark({ text = "" }: { text?: string }) {
  return (onScreen(text) || text)
    .split(/`([^`]+)`/)
    .map((part, at) => (at % 2 === 1 ? <code key={at}>{part}</code> : part));
}
