import "./line-counts.css";
import type { ChangedFile } from "../../../../src/core/ports/changes.ts";

/** How many lines these files gain and lose in all. */
export function LineCounts({ files }: { files: ChangedFile[] }) {
  const sum = (side: "added" | "removed") => files.reduce((lines, file) => lines + file[side], 0);
  const [added, removed] = [sum("added"), sum("removed")];
  if (added + removed === 0) return null;
  return (
    <span className="line-counts" role="img" aria-label={`lines: ${added} added, ${removed} removed`}>
      <span>+{added}</span> <span>−{removed}</span>
    </span>
  );
}
