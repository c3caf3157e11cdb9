import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { isErrorCode, TandemError } from "../core/errors.ts";
import type { ImportLine, ImportProgress, ImportReport, Remark, Waiting } from "../core/ports/transfer.ts";
import { oneLine } from "../core/text.ts";
import { print, remark, type showProgress, withCommandName } from "./console.ts";

/** Prints what an import reports, as it comes. Gives what waits for the owner. */
export async function printReports(
  body: ReadableStream<Uint8Array> | null,
  options: { dryRun: boolean; json: boolean },
  progress?: ReturnType<typeof showProgress>,
): Promise<Waiting[]> {
  const remarks: Remark[] = [];
  for await (const report of reportsIn(body)) {
    if (report.remarks.length > 0 || report.finished) progress?.clear();
    for (const remark of report.remarks) {
      if (options.json) remarks.push(remark);
      else printRemark(remark);
    }
    if (report.finished) {
      const { counts, waiting = [] } = report;
      printOutcome({ counts, remarks, waiting }, options);
      return waiting;
    }
    progress?.update(`${report.done} of ${report.total} files`);
  }
  throw new TandemError(
    "not_running",
    "Tandem stopped during the import. Start it and import again: that adds the rest.",
  );
}

/** Ends early if the connection does. */
async function* reportsIn(body: ReadableStream<Uint8Array> | null): AsyncIterable<ImportProgress> {
  try {
    for await (const text of createInterface(Readable.from(body ?? []))) {
      const line: ImportLine = JSON.parse(text);
      if ("error" in line) throw new TandemError(isErrorCode(line.code) ? line.code : "internal", line.error);
      yield line;
    }
  } catch (error) {
    if (error instanceof TandemError) throw error;
  }
}

function printRemark({ what, outcome, detail }: Remark): void {
  print(`${outcome.padEnd(9)}  ${oneLine(what, 600)}: ${withCommandName(oneLine(detail, 4000))}`);
}

/** Ends an import's output, and fails the command if anything could not come. */
function printOutcome(report: ImportReport, { dryRun, json }: { dryRun: boolean; json: boolean }): void {
  process.exitCode = report.counts.failed > 0 ? 1 : 0;
  const totals = Object.entries(report.counts).flatMap(([outcome, count]) => (count > 0 ? `${count} ${outcome}` : []));
  const summary = `${totals.join(", ") || "There is nothing to import"}.`;
  if (json) print(JSON.stringify(report, null, 2));
  else print(dryRun ? `${summary} This was a dry run, so nothing has changed.` : summary);
  if (!json && report.waiting?.length)
    listWaiting(dryRun ? "You would be asked to allow:" : "These wait for you:", report.waiting);
}

export function listWaiting(heading: string, waiting: Waiting[]): void {
  remark(`\n${heading}`);
  for (const { kind, name, asks } of waiting) {
    remark(`  The ${kind} ${oneLine(name, 200)}`);
    // A text is shown whole. The bar keeps its lines from passing for the list's, and blank ones could hide the rest.
    for (const ask of asks) remark(`    ${ask.replace(/[^\S\n]{80,}/g, " ").replace(/\n(?:\s*\n)?/g, "\n      | ")}`);
  }
}
