import type { ReactNode } from "react";
import type { Applied, Pushed, Reverted, Undone } from "../../../../src/core/ports/changes.ts";
import { plural } from "../../ui/format.tsx";
import { Notice, type Tone } from "../../ui/status.tsx";
import { toolName } from "../../ui/tool-input.tsx";
import { Path, Verbatim } from "./verbatim.tsx";

const MAX_LISTED = 20;
const COPIES = "What this replaced is kept for 30 days in:";

const takeFocus = (element: HTMLElement | null) => element?.focus();

/** It takes the focus, since the button that led here may be gone, or far down the page. */
function Outcome({ tone = "good", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <div ref={takeFocus} tabIndex={-1} className="outcome">
      <Notice tone={tone}>{children}</Notice>
    </div>
  );
}

export function PathList({ title, items }: { title: string; items: (string | Reverted["left"][number])[] }) {
  if (items.length === 0) return null;
  const entries = items
    .slice(0, MAX_LISTED)
    .map((item) => (typeof item === "string" ? { path: item, reason: "" } : item));
  return (
    <div>
      <p>{title}</p>
      <ul className="paths">
        {entries.map(({ path, reason }) => (
          <li key={path}>
            <Path path={path} /> <Verbatim text={reason} />
          </li>
        ))}
        {items.length > MAX_LISTED && <li>and {items.length - MAX_LISTED} more</li>}
      </ul>
    </div>
  );
}

export function AppliedOutcome({ files, folder, branch, commit }: Applied) {
  return (
    <Outcome>
      <p>
        Applied the changes to {plural(files, "file")} in <Path path={folder} />. {branch ?? "It"} is now at{" "}
        <code>{commit.slice(0, 8)}</code>.
      </p>
    </Outcome>
  );
}

export function PushedOutcome({ remote, branch, pullRequestUrl }: Pushed) {
  return (
    <Outcome>
      <p>
        Pushed to {remote}, as <code>{branch}</code>.
      </p>
      {pullRequestUrl && (
        <a className="button primary" href={pullRequestUrl} target="_blank" rel="noreferrer">
          Open the pull request
        </a>
      )}
    </Outcome>
  );
}

export function DiscardedOutcome({ restored, left, copies = [] }: Reverted) {
  return (
    <Outcome tone={left.length > 0 ? "warn" : "good"}>
      <p>Discarded this thread’s changes.</p>
      <PathList title="Back as before:" items={restored} />
      <PathList title={COPIES} items={copies} />
      <PathList title="Not taken back:" items={left} />
    </Outcome>
  );
}

export function UndoneOutcome({ files, notes, lastingTools }: Undone) {
  const left = [...files.left, ...notes.left];
  const isEmpty = files.restored.length + notes.restored === 0;
  return (
    <Outcome tone={isEmpty || left.length > 0 ? "warn" : "good"}>
      {!isEmpty && <p>Undid the last turn.</p>}
      {isEmpty && left.length > 0 && <p>Nothing of that turn could be taken back.</p>}
      {isEmpty && left.length === 0 && <p>That turn changed no file or note. Another undo goes to the turn before.</p>}
      <PathList title="Back as before:" items={files.restored} />
      <PathList title={COPIES} items={files.copies ?? []} />
      {notes.restored > 0 && <p>{plural(notes.restored, "note")} back as before.</p>}
      <PathList title="Not taken back:" items={left} />
      {lastingTools.length > 0 && (
        <p>
          It used {lastingTools.map(toolName).join(", ")}. Changes in ignored folders, and all that was done elsewhere,
          such as a push or a message, stay.
        </p>
      )}
    </Outcome>
  );
}
