import "./import-report.css";
import type { ImportOptions, Outcome, ImportReport as Report, Waiting } from "../../../../src/core/ports/transfer.ts";
import { api } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Check } from "../../ui/form.tsx";
import { Remark } from "../../ui/items.tsx";
import { Badge, Failure, type Tone } from "../../ui/status.tsx";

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
  /** Whether the rest can be imported while jobs and reach wait for the owner. */
  canWait?: boolean;
  onImport(options: ImportOptions): void;
}

/** What an import did. Of a dry run, what it would do, with the button that does it. */
export function ImportReport({
  report: { counts, remarks, waiting = [] },
  asked: { dryRun, overwrite },
  canWait,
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
      {waiting.length > 0 && <WaitingList waiting={waiting} dryRun={dryRun} />}
      {dryRun && (
        <div className="row">
          {(canWait || waiting.length === 0) && (
            <Button variant="primary" onClick={() => onImport({ dryRun: false, overwrite })}>
              {waiting.length > 0 ? "Import, and let this wait" : "Import these"}
            </Button>
          )}
          {waiting.length > 0 && (
            <Button onClick={() => onImport({ dryRun: false, overwrite, trust: true })}>
              Import, and allow all this
            </Button>
          )}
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

function WaitingList({ waiting, dryRun }: { waiting: Waiting[]; dryRun: boolean }) {
  // A dry run names no notes, and offers nothing to confirm.
  const named = waiting.flatMap(({ kind, noteId, revision }) => (noteId && revision ? { kind, noteId, revision } : []));
  const allow = useAction(() => api("POST", "/api/import/confirm", { body: { waiting: named } }));
  return (
    <section className="stack import-waiting" aria-label="Needs your consent">
      <h3>{allow.isSuccess ? "You have allowed" : "Needs your consent"}</h3>
      <ul className="plain-list stack">
        {waiting.map(({ kind, name, asks }) => (
          <li key={`${kind} ${name} ${asks}`}>
            The {kind} <strong>{name}</strong>
            <ul>
              {[...new Set(asks)].map((ask) => (
                <li key={ask}>{ask}</li>
              ))}
            </ul>
          </li>
        ))}
      </ul>
      <Failure error={allow.error} />
      {!dryRun && !allow.isSuccess && (
        <div className="row">
          <Button busy={allow.isPending} onClick={() => allow.mutate()}>
            Allow all this
          </Button>
          <span className="soft small">Or allow them one by one, on each agent’s page.</span>
        </div>
      )}
    </section>
  );
}
