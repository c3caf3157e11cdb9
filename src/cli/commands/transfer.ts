import { resolve } from "node:path";
import type { Command } from "commander";
import { TandemError } from "../../model/errors.ts";
import type { Context } from "../context.ts";
import { printReports } from "../import-report.ts";
import { remark } from "../terminal.ts";

interface ImportFlags {
  from?: string;
  dryRun?: boolean;
  overwrite?: boolean;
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
    .option("--json")
    .action(async (folder: string | undefined, flags: ImportFlags) => {
      const { from, dryRun = false, overwrite = false, json = false } = flags;
      if (folder === undefined) {
        const request = { from: from && resolve(from), dryRun, overwrite, stream: true };
        if (!json) remark("Reading Parachute Agent's state and its vaults…");
        const { body } = await context.client.request("POST", "/api/import/original", request);
        return printReports(body, { dryRun, json });
      }
      if (from) throw new TandemError("invalid_request", "Give a folder of notes or --from, and not both.");
      const { importFrom } = await import("../folder-transfer.ts");
      await importFrom(context.client, resolve(folder), { dryRun, overwrite, json });
    });
}
