import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import { hasCode, messageOf } from "../../core/errors.ts";
import { describeEntry, LogLevel, type LogPage, LogQuery, readLog } from "../../operations/log-file.ts";
import { print, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { UsageError } from "../exit-codes.ts";

const FOLLOW_MS = 500;

interface Options {
  lines: string;
  level: string;
  follow?: boolean;
  json?: boolean;
}

export function addLogsCommand(program: Command, context: Context): void {
  program
    .command("logs")
    .description("print the daemon's latest log entries, also while it is stopped")
    .option("-n, --lines <count>", "how many", "100")
    .option("-f, --follow", "keep printing new ones")
    .addOption(new Option("--level <level>", "the least grave to print").choices(LogLevel.options).default("info"))
    .option("--json", "print each as one line of JSON")
    .action(async ({ lines, level, follow, json }: Options) => {
      const { data: query } = LogQuery.safeParse({ limit: lines, level });
      if (!query) throw new UsageError(`--lines is ${lines}. Give a whole number from 1 to 100000.`);
      const read = (after?: string) =>
        context.hasToken
          ? context.client.call<LogPage>(
              "GET",
              `/api/logs?${new URLSearchParams({ limit: lines, level, ...(after && { after }) })}`,
            )
          : readLog(context.config.dataDir, { ...query, after });
      const show = ({ entries }: LogPage) => {
        for (const entry of entries) print(json ? JSON.stringify(entry) : describeEntry(entry));
      };

      let page = await read();
      show(page);
      if (page.entries.length === 0 && !follow && !json) remark("There are none.");
      for (let isAway = false; follow; await sleep(FOLLOW_MS)) {
        try {
          page = await read(page.next);
          isAway = false;
          show(page);
        } catch (error) {
          if (!hasCode(error, "not_running")) throw error;
          if (!isAway) remark(`${messageOf(error)} Waiting for it to come back.`);
          isAway = true;
        }
      }
    });
}
