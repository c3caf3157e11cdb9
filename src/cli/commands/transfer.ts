import { resolve } from "node:path";
import type { Command } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { ImportReport } from "../../core/ports/transfer.ts";
import type { Client } from "../client.ts";
import { confirm, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { UsageError } from "../exit-codes.ts";
import { listWaiting, printReports } from "../import-report.ts";

interface ImportFlags {
  from?: string;
  dryRun?: boolean;
  overwrite?: boolean;
  trust?: boolean;
  json?: boolean;
}

export function addTransferCommands(program: Command, context: Context): void {
  program
    .command("export")
    .description("write the embedded vault into a folder, as Markdown files with their attachments")
    .argument("<dir>", "a new or empty folder")
    .action(async (folder: string) =>
      (await import("../folder-transfer.ts")).exportTo(context.client, resolve(folder)),
    );

  program
    .command("import")
    .description("bring a folder of Markdown files into the embedded vault, or take over from Parachute Agent")
    .argument(
      "[dir]",
      "an export, an Obsidian vault, any folder, or a .tar.gz of one; without it, Parachute Agent's state",
    )
    .option("--from <dir>", "Parachute Agent's state folder, if it is not in the usual place")
    .option("--dry-run", "say what would happen, and change nothing")
    .option("--overwrite", "replace what Tandem has in another version")
    .option("--trust", "start its jobs and grant its agents' reach, without asking")
    .option("--json")
    .action(async (folder: string | undefined, flags: ImportFlags) => {
      const { from, dryRun = false, overwrite = false, trust = false, json = false } = flags;
      if (folder === undefined) {
        const request = { from: from && context.daemonPath(from), dryRun, overwrite };
        if (!json) remark("Reading Parachute Agent's state and its vaults…");
        const confirmed = { ...request, trust: trust || (!dryRun && (await confirmImport(context.client, request))) };
        const { body } = await context.client.request("POST", "/api/import/original", { ...confirmed, stream: true });
        return void (await printReports(body, { dryRun, json }));
      }
      if (from) throw new UsageError("Give a folder of notes or --from, and not both.");
      const { importFrom } = await import("../folder-transfer.ts");
      await importFrom(context.client, resolve(folder), { dryRun, overwrite, trust, json });
    });
}

/** Whether the owner has confirmed what the move would grant. False if there is nothing to confirm, and throws at a no. */
async function confirmImport(client: Client, request: object): Promise<boolean> {
  const { waiting = [] } = await client.call<ImportReport>("POST", "/api/import/original", {
    ...request,
    dryRun: true,
  });
  if (waiting.length === 0) return false;
  listWaiting("The import would allow:", waiting);
  if (await confirm("Import, and allow all of this?")) return true;
  throw new TandemError("invalid_request", "Nothing was imported. To allow this without being asked, add --trust.");
}
