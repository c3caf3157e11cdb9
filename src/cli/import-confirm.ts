import type { Waiting } from "../core/ports/transfer.ts";
import { oneLine } from "../core/text.ts";
import { remark } from "./console.ts";

export function listWaiting(heading: string, waiting: Waiting[]): void {
  remark(`\n${heading}`);
  for (const { kind, name, asks } of waiting) {
    remark(`  The ${kind} ${oneLine(name, 200)}`);
    // A text is shown whole. The bar keeps its lines from passing for the list's, and blank ones could hide the rest.
    for (const ask of asks) remark(`    ${ask.replace(/[^\S\n]{80,}/g, " ").replace(/\n(?:\s*\n)?/g, "\n      | ")}`);
  }
}
