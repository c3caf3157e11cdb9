import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { messageOf, TandemError } from "../../core/errors.ts";
import type { MemoryListing, MemoryText } from "../../core/ports/memory.ts";
import { decodeText } from "../../core/text.ts";
import { path } from "../client.ts";
import { confirm, print, printList, readUserFile, remark, shownTime, write } from "../console.ts";
import type { Context } from "../context.ts";

const WHEN_IT_HOLDS = "That holds from the agent's next turn. A session keeps what it has already read until `/new`.";

interface Options {
  person?: string;
}

function address(agent: string, { person }: Options, name?: string): string {
  const given = Object.entries({ person, name }).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return `${path`/api/channels/${agent}/memory`}${name === undefined ? "" : "/file"}?${new URLSearchParams(given)}`;
}

export function addMemoryCommands(program: Command, context: Context): void {
  const memory = program.command("memory").description("list, read, edit and erase an agent's memory files");
  const command = (name: string, description: string) =>
    memory
      .command(name)
      .description(description)
      .argument("<agent>")
      .option("--person <name>", "the memory that it keeps for this person or group (default: your own)");
  const onFile = (name: string, description: string, file = "<file>") => command(name, description).argument(file);

  command("list", "list the files")
    .option("--json")
    .action(async (agent: string, options: Options & { json?: boolean }) => {
      const { files, warnings } = await context.client.call<MemoryListing>("GET", address(agent, options));
      printList(files, options, {
        FILE: (file) => file.name,
        BYTES: (file) => file.bytes,
        CHANGED: (file) => shownTime(file.updatedAt),
        ...(files.some((file) => file.problem) && { PROBLEM: (file) => file.problem }),
      });
      for (const warning of warnings) remark(`warning: ${warning}`);
    });

  onFile("show", "print a file").action(async (agent: string, file: string, options: Options) => {
    write(process.stdout, (await context.client.call<MemoryText>("GET", address(agent, options, file))).text);
  });

  onFile("edit", "edit a file in $VISUAL or $EDITOR")
    .option("--from <path>", "replace its text with that of this file instead; - reads stdin")
    .action(async (agent: string, file: string, options: Options & { from?: string }) => {
      const url = address(agent, options, file);
      const { text: before, version } = await context.client.call<MemoryText>("GET", url);
      const draft = options.from ?? editCopy(before);
      try {
        const text = decodeText(await readUserFile(draft), draft);
        if (text !== before) await context.client.call("PUT", url, { text, version });
        print(text === before ? "Nothing has changed." : `Saved. ${WHEN_IT_HOLDS}`);
      } catch (error) {
        if (options.from === undefined) remark(`Your text is kept in ${draft}.`);
        throw error;
      }
      if (options.from === undefined) rmSync(join(draft, ".."), { recursive: true });
    });

  onFile("rm", "erase a file and its line in MEMORY.md, or all files", "[file]")
    .option("--all", "erase every file")
    .option("--yes", "do not ask")
    .action(async (agent: string, file: string | undefined, options: Options & { all?: boolean; yes?: boolean }) => {
      if ((file === undefined) !== Boolean(options.all))
        throw new TandemError("invalid_request", "Name one file, or give --all.");
      if (options.all && !options.yes && !(await confirm(`Erase all these memory files of ${agent}?`)))
        throw new TandemError("invalid_request", "Nothing was erased. A script confirms with --yes.");
      const { warnings = [] } = await context.client.call<{ warnings?: string[] }>(
        "DELETE",
        address(agent, options, file),
      );
      for (const warning of warnings) remark(`warning: ${warning}`);
      print(`Erased. ${WHEN_IT_HOLDS}`);
    });
}

/** Opens a private copy of the text in the user's editor, and gives its path. */
function editCopy(text: string): string {
  const editor = process.env.VISUAL || process.env.EDITOR;
  if (!editor) throw new TandemError("invalid_request", "No editor is set. Set EDITOR, or give the text with --from.");
  const folder = mkdtempSync(join(tmpdir(), "tandem-memory-"));
  const copy = join(folder, "memory.md");
  writeFileSync(copy, text);
  // The variable may hold arguments, as in `code --wait`.
  const { status, error } = spawnSync("sh", ["-c", `${editor} "$1"`, "sh", copy], { stdio: "inherit" });
  if (status === 0) return copy;
  rmSync(folder, { recursive: true });
  throw new TandemError(
    "invalid_request",
    `${editor} failed (${error ? messageOf(error) : status}). Nothing was saved.`,
  );
}
