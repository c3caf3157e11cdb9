import type { Outcome, Remark as Said } from "../../../../src/model/transfer.ts";
import { Remark } from "../../ui/items.tsx";
import { Badge, type Tone } from "../../ui/status.tsx";

const MAX_SHOWN = 200;
const TONES: Record<Outcome, Tone> = {
  added: "good",
  replaced: "info",
  unchanged: "plain",
  kept: "warn",
  skipped: "warn",
  failed: "bad",
};

const capitalized = (word: string) => word.replace(/^./, (letter) => letter.toUpperCase());

/** What an import did, or would do: the totals, and a line for each thing that there is something to say about. */
export function ImportReport(props: { counts: Record<Outcome, number>; remarks: Said[]; dryRun: boolean }) {
  const { counts, remarks, dryRun } = props;
  const totals = Object.entries(counts).flatMap(([outcome, count]) => (count > 0 ? `${count} ${outcome}` : []));
  const failuresFirst = remarks.toSorted((a, b) => Number(b.outcome === "failed") - Number(a.outcome === "failed"));
  return (
    <>
      <p role="status">
        <strong>{totals.join(", ") || "There is nothing to import"}.</strong>
        {dryRun && " That is what an import would do. Nothing has changed yet."}
      </p>
      <ul className="findings plain-list">
        {failuresFirst.slice(0, MAX_SHOWN).map(({ what, outcome, detail }) => (
          <li key={`${what} ${detail}`} className="finding">
            <span>
              <Badge tone={TONES[outcome]}>{capitalized(outcome)}</Badge>
            </span>
            <div>
              {what}
              <p className="soft small">
                <Remark text={detail} />
              </p>
            </div>
          </li>
        ))}
      </ul>
      {remarks.length > MAX_SHOWN && (
        <p className="soft">
          And {remarks.length - MAX_SHOWN} more. <code>tandem import</code> lists them all.
        </p>
      )}
    </>
  );
}
