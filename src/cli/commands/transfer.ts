import { resolve } from "node:path";
import type { Command } from "commander";
import type { Context } from "../context.ts";

interface ImportFlags {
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
    .description("bring a folder of Markdown files into the embedded vault")
    .argument("<dir>", "an export, an Obsidian vault or any folder; or a .tar or .tar.gz of one")
    .option("--dry-run", "say what would happen, and change nothing")
    .option("--overwrite", "replace what Tandem has in another version")
    .option("--json")
    .action(async (folder: string, { dryRun = false, overwrite = false, json = false }: ImportFlags) => {
      const { importFrom } = await import("../folder-transfer.ts");
      await importFrom(context.client, resolve(folder), { dryRun, overwrite, json });
    });
}
