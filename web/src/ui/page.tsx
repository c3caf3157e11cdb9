import { type ReactNode, useEffect, useId } from "react";

interface Titled {
  title: string;
  /** Buttons beside the title. */
  actions?: ReactNode;
  children?: ReactNode;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Tandem`;
  }, [title]);
}

/** A column with the page's one top heading. A page that fills the window does without, and calls `useTitle`. */
export function Page({ title, lead, actions, children }: Titled & { lead?: ReactNode }) {
  useTitle(title);
  return (
    <div className="page">
      <header className="heading-row">
        <div>
          <h1>{title}</h1>
          {lead && <p className="soft">{lead}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

/** A link whose hash is `anchor` scrolls to the card, also when that loads after its page. */
export function Card({ title, actions, children, anchor }: Titled & { anchor?: string }) {
  const id = useId();
  useEffect(() => {
    if (location.hash === `#${anchor}`) document.getElementById(id)?.scrollIntoView();
  }, [anchor, id]);
  return (
    <section id={anchor} className="card stack" aria-labelledby={id}>
      <div className="heading-row">
        <h2 id={id}>{title}</h2>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </section>
  );
}
