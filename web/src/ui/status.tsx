import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Remark } from "./items.tsx";

export type Tone = "plain" | "good" | "warn" | "bad" | "info";

interface Toned {
  tone?: Tone;
  children: ReactNode;
}

export function Badge({ tone = "plain", children }: Toned) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function Notice({ tone = "plain", children }: Toned) {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {typeof children === "string" ? <Remark text={children} /> : children}
    </div>
  );
}

export function Failure({ error }: { error: Error | null | undefined }) {
  return error ? <Notice tone="bad">{forScreen(error)}</Notice> : null;
}

/** The daemon names what it cannot find by its id, which says nothing to the reader. */
function forScreen(error: Error): string {
  return error.message
    .replace(/^No ([a-z ]+) has the id "[^"]*"/, "That $1 is no longer here")
    .replace(/^No request "\w+" is/, "That request is no longer");
}

export function Loading() {
  return (
    <p className="empty" role="status" aria-busy="true">
      Loading…
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Shows a query's answer, or why there is none. An answer stays when reading it again fails, and so does a form in it. */
export function Loaded<Data>({ query, children }: { query: UseQueryResult<Data>; children(data: Data): ReactNode }) {
  return (
    <>
      <Failure error={query.error} />
      {query.data === undefined ? query.isPending && <Loading /> : children(query.data)}
    </>
  );
}
