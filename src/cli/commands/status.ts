import type { Command } from "commander";
import { ignoring, TandemError } from "../../core/errors.ts";
import type { Finding } from "../../core/finding.ts";
import { dollars, oneLine } from "../../core/text.ts";
import type { Failure, Hold, ListedChannel, PendingApproval } from "../../http/api/shapes.ts";
import type { Client } from "../client.ts";
import { print, printJson, shownTime, withCommandName } from "../console.ts";
import type { Context } from "../context.ts";
import { EXIT } from "../exit-codes.ts";
import { withLoggedCause } from "../failures.ts";

const SHOWN_FAILURES = 3;

type Status = Awaited<ReturnType<typeof readStatus>>;

export function addStatusCommand(program: Command, context: Context): void {
  program
    .command("status")
    .description("say whether Tandem is running, what its agents are doing, and what needs you")
    .option("--json")
    .action(async ({ json }: { json?: boolean }) => {
      const status = await readStatus(context.client).catch(async (error) => {
        const isStoppedHere = error instanceof TandemError && error.code === "not_running" && !context.remoteUrl;
        throw isStoppedHere ? await withLoggedCause(error, context.config.dataDir) : error;
      });
      if (json) printJson(status);
      else print(withCommandName(describe(status)));
      if (status.holds?.length) process.exitCode = EXIT.waiting;
    });
}

/** What the token may not see is left out. */
async function readStatus({ call, url }: Client) {
  const read = <Answer>(route: string) => call<Answer>("GET", route).catch(ignoring("insufficient_scope", "forbidden"));
  const [health, holds, approvals, failures, spend, upgrade, channels] = await Promise.all([
    read<{ version: string; programmatic_agents?: { name: string; status: string }[] }>("/health"),
    read<{ holds: Hold[] }>("/api/holds"),
    read<{ approvals: PendingApproval[] }>("/api/approvals"),
    read<{ failures: Failure[] }>("/api/failures"),
    read<{ today: string; usage: { day: string; costUsd: number }[] }>("/api/usage?days=1"),
    read<{ findings: Finding[] }>("/api/version"),
    read<{ channels: ListedChannel[] }>("/api/channels"),
  ]);
  const findings = [upgrade, ...(channels?.channels ?? [])].flatMap((one) => one?.findings ?? []);
  return {
    url: url(),
    version: health?.version,
    agents: health?.programmatic_agents?.map(({ name, status }) => ({ name, status })),
    holds: holds?.holds,
    approvals: approvals?.approvals,
    failures: failures?.failures,
    problems: findings.filter(({ status }) => status !== "ok"),
    spentTodayUsd: spend?.usage.reduce((sum, { day, costUsd }) => sum + (day === spend.today ? costUsd : 0), 0),
  };
}

function describe(status: Status): string {
  const { url, version, agents = [], holds = [], approvals = [], failures = [], problems, spentTodayUsd } = status;
  const { idle = [], busy = [] } = Object.groupBy(agents, (agent) => (agent.status === "idle" ? "idle" : "busy"));
  const sections = {
    Busy: busy.map(({ name, status }) => `${name}: ${status.replace(/^queued:(\d+)$/, "$1 queued")}`),
    Idle: idle.length > 0 ? [idle.map(({ name }) => name).join(", ")] : [],
    Held: holds.map(({ channel, messages, reason }) => `${messages} in ${channel}: ${reason}`),
    Waiting: approvals.map(
      ({ id, agent, kind, tool }) =>
        `${agent} ${kind === "question" ? "has a question" : `asks to use ${tool}`}: \`tandem approval show ${id}\``,
    ),
    Failed: failures
      .slice(0, SHOWN_FAILURES)
      .map(({ id, channel, ts, reason }) => `${shownTime(ts)} in ${channel}: ${oneLine(reason, 100)} (${id})`),
    Problems: problems.map(({ check, detail, fix = "" }) => `${check}: ${detail} ${fix}`),
    Today: spentTodayUsd === undefined ? [] : [`${dollars(spentTodayUsd)} spent`],
  };
  const rows = Object.entries(sections).flatMap(([title, lines]) =>
    lines.map((line, at) => `${(at === 0 ? title : "").padEnd(10)}${oneLine(line, 1000)}`),
  );
  return [`${["Tandem", version].filter(Boolean).join(" ")} is running at ${url}`, ...rows].join("\n");
}
