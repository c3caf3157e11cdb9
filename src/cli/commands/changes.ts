import type { Command } from "commander";
import { z } from "zod";
import { TandemError } from "../../core/errors.ts";
import type { Thread } from "../../core/message.ts";
import type { Applied, ChangedFile, Changes, Pushed, Reverted, Undone } from "../../core/ports/changes.ts";
import { counted, oneLine } from "../../core/text.ts";
import { path } from "../client.ts";
import { confirm, print, printJson, printList, remark, write } from "../console.ts";
import type { Context } from "../context.ts";

const THREAD = ["<thread>", "a thread's id, or an agent's name for its latest thread"] as const;
const COMMIT_MESSAGE = [
  "-m, --message <text>",
  "for what the agent has not committed (default: the thread's title)",
] as const;

export function addChangeCommands(program: Command, context: Context): void {
  async function addressOf(threadOrAgent: string): Promise<string> {
    const { threads } = await context.client.call<{ threads: Thread[] }>(
      "GET",
      path`/api/threads?channel=${threadOrAgent}&limit=1`,
    );
    const id = threads[0]?.id ?? (z.uuid().safeParse(threadOrAgent).success && threadOrAgent);
    if (id) return path`/api/threads/${id}`;
    throw new TandemError(
      "not_found",
      `"${threadOrAgent}" is neither an agent that has a thread nor a thread's id. \`tandem thread list\` lists them.`,
    );
  }
  const post = async <Answer>(thread: string, action: string, body?: object) =>
    context.client.call<Answer>("POST", `${await addressOf(thread)}/${action}`, body);

  const changes = program
    .command("changes")
    .description("review, apply, push, undo or discard what a thread has changed");
  const command = (name: string, description: string, isDefault = false) =>
    changes
      .command(name, { isDefault })
      .description(description)
      .argument(...THREAD);

  command("show", "list the changed files, and print their diffs", true)
    .option("--turn <id>", "only the turn that answered this message")
    .option("--stat", "no diffs")
    .option("--json")
    .action(async (thread: string, { turn, stat, json }: { turn?: string; stat?: boolean; json?: boolean }) => {
      const address = `${await addressOf(thread)}/changes?${turn ? path`message=${turn}&` : ""}`;
      const all = await context.client.call<Changes>("GET", address);
      if (json) return printJson(all);
      printList(
        all.files,
        {},
        {
          STATUS: (file) => file.status,
          ADDED: (file) => (file.binary ? "-" : file.added),
          REMOVED: (file) => (file.binary ? "-" : file.removed),
          PATH: (file) => (file.oldPath ? `${file.oldPath} -> ${file.path}` : file.path),
        },
      );
      for (const { id, subject } of all.commits ?? []) print(`commit ${id.slice(0, 8)} ${oneLine(subject, 200)}`);
      for (const file of stat ? [] : all.files.filter(({ added, removed }) => added + removed > 0)) {
        const diff =
          file.diff ?? (await context.client.call<Changes>("GET", address + path`path=${file.path}`)).files[0]?.diff;
        write(process.stdout, `\n${headerOf(file)}${diff ?? ""}`);
      }
      if (all.unpushed)
        remark(`A push would take along ${counted(all.unpushed, "commit")} of yours that no remote has yet.`);
      if (all.omitted > 0) remark(`warning: ${all.omitted} more files have changed.`);
      for (const warning of all.warnings) remark(`warning: ${warning}`);
    });

  command("apply", "merge a checkout's changes into your folder, or name the conflicts")
    .option(...COMMIT_MESSAGE)
    .option("--force", "also changes to files that git or Claude Code runs")
    .action(async (thread: string, options: object) => {
      const { files, folder, branch, commit } = await post<Applied>(thread, "changes/apply", options);
      print(`Applied to ${counted(files, "file")} in ${folder}, on ${branch}, as ${commit.slice(0, 8)}.`);
    });

  command("push", "push a checkout's changes as the thread's branch")
    .option(...COMMIT_MESSAGE)
    .action(async (thread: string, options: object) => {
      const { remote, branch, pullRequestUrl } = await post<Pushed>(thread, "changes/push", options);
      print(`Pushed to ${remote} as ${branch}.${pullRequestUrl ? `\nOpen the pull request: ${pullRequestUrl}` : ""}`);
    });

  command("undo", "take back the last turn's changes to files and notes").action(async (thread: string) => {
    const { files, notes, lastingTools } = await post<Undone>(thread, "undo");
    printReverted({ ...files, left: [...files.left, ...notes.left] });
    print(`Put back ${counted(files.restored.length, "file")} and ${counted(notes.restored, "note")}.`);
    if (lastingTools.length > 0) remark(`Whatever else the turn did with ${lastingTools.join(", ")} stays.`);
  });

  command("discard", "remove the thread's checkout, or take back all that it has changed in place")
    .option("--yes", "do not ask")
    .action(async (thread: string, { yes }: { yes?: boolean }) => {
      if (!yes && !(await confirm("Discard all of this thread's changes for good?")))
        throw new TandemError("invalid_request", "Nothing was discarded. A script confirms with --yes.");
      printReverted(await post<Reverted>(thread, "changes/discard"));
      print("Discarded.");
    });
}

function printReverted({ restored, left, copies = [] }: Reverted): void {
  for (const file of restored) print(`restored ${file}`);
  for (const file of copies) remark(`What this replaced is kept for 30 days in ${file}.`);
  for (const { path, reason } of left) remark(`warning: ${path}: ${reason}`);
}

/** Quoted as git does, so that a name cannot pass for lines of a diff. */
function headerOf({ status, path, oldPath = path }: ChangedFile): string {
  const named = (name: string) => (/[\p{Cc}"\\]/u.test(name) ? JSON.stringify(name) : name);
  return `--- ${status === "added" ? "/dev/null" : named(`a/${oldPath}`)}\n+++ ${status === "deleted" ? "/dev/null" : named(`b/${path}`)}\n`;
}
