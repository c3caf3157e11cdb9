import type { Command } from "commander";
import { hasCode, messageOf } from "../../core/errors.ts";
import type { Finding } from "../../core/finding.ts";
import { print } from "../console.ts";
import type { Context } from "../context.ts";

const MARKS = { ok: "✓", warn: "!", fail: "✗" };

export function addDoctorCommand(program: Command, context: Context): void {
  program
    .command("doctor")
    .description("check the sandbox, Claude Code, the credentials, the database and the port")
    .option("--json")
    .action(async ({ json }: { json?: boolean }) => {
      const findings = await askDaemon(context).catch((error) => {
        if (hasCode(error, "not_running") && !context.remoteUrl) return examineHere(context);
        throw error;
      });
      printFindings(findings, { json });
    });
}

/** A finding that fails makes the command fail. */
export function printFindings(findings: Finding[], { json }: { json?: boolean }): void {
  process.exitCode = findings.some(({ status }) => status === "fail") ? 1 : 0;
  const width = Math.max(...findings.map(({ check }) => check.length));
  const lines = findings.flatMap(({ status, check, detail, fix, link }) => [
    `${MARKS[status]} ${check.padEnd(width)}  ${detail}`,
    ...(fix ? [`  ${" ".repeat(width)}  Fix: ${fix}`] : []),
    ...(link ? [`  ${" ".repeat(width)}  ${link.label}: ${link.url}`] : []),
  ]);
  print(json ? JSON.stringify(findings, null, 2) : lines.join("\n"));
}

/** A running daemon examines itself, since its environment is the one that counts. */
async function askDaemon({ client }: Context): Promise<Finding[]> {
  const { findings } = await client.call<{ findings: Finding[] }>("GET", "/api/doctor");
  return [...findings, { check: "port", status: "ok", detail: `Tandem is listening on ${client.url()}.` }];
}

async function examineHere(context: Context): Promise<Finding[]> {
  const { examineStopped } = await import("../doctor-stopped.ts");
  return examineStopped(context.config).catch((error) => [
    { check: "state", status: "fail", detail: messageOf(error) },
  ]);
}
