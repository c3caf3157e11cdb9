import { oneLine } from "../model/text.ts";
import type { ImportReport, Remark } from "../model/transfer.ts";
import { print, withCommandName } from "./terminal.ts";

export function printRemark({ what, outcome, detail }: Remark): void {
  print(`${outcome.padEnd(9)}  ${oneLine(what, 600)}: ${withCommandName(oneLine(detail, 4000))}`);
}

/** Ends an import's output, and fails the command if anything could not come. */
export function printOutcome(report: ImportReport, { dryRun, json }: { dryRun: boolean; json: boolean }): void {
  process.exitCode = report.counts.failed > 0 ? 1 : 0;
  const totals = Object.entries(report.counts).flatMap(([outcome, count]) => (count > 0 ? `${count} ${outcome}` : []));
  const summary = `${totals.join(", ") || "There is nothing to import"}.`;
  if (json) print(JSON.stringify(report, null, 2));
  else print(dryRun ? `${summary} This was a dry run, so nothing has changed.` : summary);
}
