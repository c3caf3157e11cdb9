import { oneLine } from "../model/text.ts";
import type { Waiting } from "../model/transfer.ts";
import { remark } from "./terminal.ts";

export function listWaiting(heading: string, waiting: Waiting[]): void {
  remark(`\n${heading}`);
  for (const { kind, name, asks } of waiting) {
    remark(`  The ${kind} ${oneLine(name, 200)}`);
    for (const ask of asks) remark(`    ${oneLine(ask, 4000)}`);
  }
}

/** No, where there is no terminal to ask at. */
export async function askToAllow(message: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const { confirm } = await import("@clack/prompts");
  return (await confirm({ message, initialValue: false, output: process.stderr })) === true;
}
