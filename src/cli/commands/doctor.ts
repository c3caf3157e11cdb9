import { type Command, Option } from "commander";
import { hasCode, messageOf } from "../../core/errors.ts";
import type { Finding } from "../../core/finding.ts";
import type { Config } from "../../daemon/config.ts";
import { confirm, print, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { serviceState } from "./service.ts";

const MARKS = { ok: "✓", warn: "!", fail: "✗" };

export function addDoctorCommand(program: Command, context: Context): void {
  program
    .command("doctor")
    .description("check the sandbox, Claude Code, the credentials, the database and the port")
    .option("--json")
    .addOption(new Option("--fix", "offer to mend what it safely can, asking before each step").conflicts("json"))
    .action(async ({ json, fix }: { json?: boolean; fix?: boolean }) => {
      const findings = await examine(context);
      printFindings(findings, { json });
      if (fix && (await repair(findings, context))) printFindings(await examine(context), {});
    });
}

async function examine(context: Context): Promise<Finding[]> {
  const findings = await askDaemon(context).catch((error) => {
    if (hasCode(error, "not_running") && !context.hasToken) return examineHere(context);
    throw error;
  });
  return context.remoteUrl ? findings : withService(findings, context.config);
}

/** Adds what only this command can tell: whether a service should be running the daemon, and can restart it. */
function withService(findings: Finding[], config: Config): Finding[] {
  const state = serviceState(config);
  if (state === "none") return findings;
  if (state === "running") {
    const isDue = ({ check, status }: Finding) => check === "version" && status !== "ok";
    return findings.map((one) => (isDue(one) ? { ...one, remedy: { kind: "restart-service" } } : one));
  }
  const stopped: Finding = {
    check: "service",
    status: "warn",
    detail: "The service is installed, but Tandem is not running.",
    fix: "Start it with `tandem doctor --fix`. `tandem service status` says why it ended.",
    remedy: { kind: "start-service" },
  };
  return [...findings, stopped];
}

/** Says whether anything was tried. */
async function repair(findings: Finding[], context: Context): Promise<boolean> {
  const repairs = (await import("../setup/repairs.ts")).repairsFor(findings, context);
  if (repairs.length === 0) remark("There is nothing that --fix can mend.");
  else if (!process.stdin.isTTY) {
    remark("Nothing was changed, since there is no terminal to ask at. On one, --fix would ask:");
    for (const { question } of repairs) remark(`  ${question}`);
  }
  let hasTried = false;
  for (const { question, run } of repairs) {
    if (!(await confirm(question))) continue;
    hasTried = true;
    await run().catch((error) => remark(`tandem: ${messageOf(error)}`));
  }
  return hasTried;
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
