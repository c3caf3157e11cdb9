import "./import-report.css";
import type { ImportOptions, Outcome, ImportReport as Report } from "../../../../src/model/transfer.ts";
import { Button } from "../../ui/button.tsx";
import { Check } from "../../ui/form.tsx";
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

interface ImportReportProps {
  report: Report;
  asked: ImportOptions;
  onImport(options: ImportOptions): void;
}

/** What an import did. Of a dry run, what it would do, with the button that does it. */
export function ImportReport({
  report: { counts, remarks },
  asked: { dryRun, overwrite },
  onImport,
}: ImportReportProps) {
  const totals = Object.entries(counts).flatMap(([outcome, count]) => (count > 0 ? `${count} ${outcome}` : []));
  const failuresFirst = remarks.toSorted((a, b) => Number(b.outcome === "failed") - Number(a.outcome === "failed"));
  return (
    <>
      <p role="status">
        <strong>{totals.join(", ") || "There is nothing to import"}.</strong>
        {dryRun && " That is what an import would do. Nothing has changed yet."}
      </p>
      <ul className="findings import-remarks plain-list">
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
      {dryRun && (
        <div className="row">
          <Button variant="primary" onClick={() => onImport({ dryRun: false, overwrite })}>
            Import these
          </Button>
          {(overwrite || counts.kept > 0) && (
            <Check checked={overwrite} onChange={() => onImport({ dryRun, overwrite: !overwrite })}>
              Overwrite what Tandem has
            </Check>
          )}
        </div>
      )}
    </>
  );
}
