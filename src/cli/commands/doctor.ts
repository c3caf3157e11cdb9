import type { Command } from "commander";
import { hasCode, messageOf } from "../../model/errors.ts";
import type { Finding } from "../../model/finding.ts";
import type { Context } from "../context.ts";
import { findDaemon } from "../daemon-file.ts";
import { print } from "../terminal.ts";

const MARKS = { ok: "✓", warn: "!", fail: "✗" };

export function addDoctorCommand(program: Command, context: Context): void {
  program
    .command("doctor")
    .description("check the sandbox, Claude Code, the credentials, the database and the port")
    .option("--json")
    .action(async ({ json }: { json?: boolean }) => {
      const findings = await askDaemon(context).catch((error) => {
        if (hasCode(error, "not_running")) return examineHere(context);
        throw error;
      });
      process.exitCode = findings.some(({ status }) => status === "fail") ? 1 : 0;
      if (json) return print(JSON.stringify(findings, null, 2));
      const width = Math.max(...findings.map(({ check }) => check.length));
      for (const { status, check, detail, fix } of findings) {
        print(`${MARKS[status]} ${check.padEnd(width)}  ${detail}`);
        if (fix) print(`  ${" ".repeat(width)}  Fix: ${fix}`);
      }
    });
}

/** A running daemon examines itself, since its environment is the one that counts. */
async function askDaemon({ client, config }: Context): Promise<Finding[]> {
  const { findings } = await client.call<{ findings: Finding[] }>("GET", "/api/doctor");
  return [...findings, { check: "port", status: "ok", detail: `Tandem is listening on ${findDaemon(config)?.url}.` }];
}

async function examineHere(context: Context): Promise<Finding[]> {
  const { examineStopped } = await import("../doctor-stopped.ts");
  return examineStopped(context.config).catch((error) => [
    { check: "state", status: "fail", detail: messageOf(error) },
  ]);
}
