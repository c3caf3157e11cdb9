import { type Command, InvalidArgumentError } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { Author, NoteVersion, Trash, TurnChange } from "../../core/ports/note-history.ts";
import type { Note } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { path } from "../client.ts";
import { confirm, print, printList, remark, shownTime } from "../console.ts";
import type { Context } from "../context.ts";

type Options<More> = { vault: string } & Partial<More>;

const AUTHORS = {
  owner: "the owner",
  outside: "another program",
  other: "a token",
  agent: "an agent",
  person: "a member",
};
const nameOf = ({ kind, name }: Author) => name ?? AUTHORS[kind];

function labelOf(one: Trash[keyof Trash][number]): string {
  if ("tag" in one) return `#${one.tag}`;
  return "name" in one ? `${one.path} (the file ${one.name})` : (one.path ?? one.id);
}

function versionNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a number from `tandem note versions`.");
  return Number(text);
}

export function addNoteCommands(program: Command, context: Context): void {
  const note = program.command("note").description("see and bring back earlier versions of notes, and deleted ones");
  const inVault = (name: string, description: string) =>
    note.command(name).description(description).option("--vault <name>", "the vault", EMBEDDED);

  inVault("versions", "list a note's earlier versions")
    .argument("<note>", "its path or id")
    .option("--diff", "print what each change was")
    .option("--json")
    .action(async (ref: string, { vault, diff = false, json }: Options<{ diff: boolean; json: boolean }>) => {
      const url = path`/vault/${vault}/api/notes/${ref}/versions?limit=200&diff=${String(diff)}`;
      const versions = await context.client.call<NoteVersion[]>("GET", url);
      const ending = (one: NoteVersion) => `${one.wasDeleted ? "deleted" : "changed"} by ${nameOf(one.replacedBy)}`;
      if (diff && !json && versions.length > 0) {
        for (const one of versions)
          print(
            `Version ${one.version}, ${ending(one)} at ${shownTime(one.replacedAt)}\n${one.diff ?? "Too large to compare.\n"}`,
          );
        return;
      }
      printList(
        versions,
        { json },
        {
          VERSION: (one) => one.version,
          BY: (one) => nameOf(one.by),
          UNTIL: (one) => shownTime(one.replacedAt),
          THEN: ending,
        },
      );
    });

  inVault("restore", "bring back a deleted note, tag or file, or an earlier version")
    .argument("<note>", "its path or id; with --tag, a deleted tag; with --file, a file's path in the trash")
    .argument("[version]", "default: the latest earlier one", versionNumber)
    .option("--tag", "put a deleted tag back on its notes")
    .option("--file", "put a deleted or replaced file back")
    .action(
      async (
        ref: string,
        version: number | undefined,
        { vault, tag, file }: Options<{ tag: boolean; file: boolean }>,
      ) => {
        if (file) {
          const restored = await context.client.call<{ name: string }>(
            "POST",
            path`/vault/${vault}/api/trash/${ref}/restore`,
          );
          return print(`Restored ${restored.name}.`);
        }
        if (tag) {
          const url = path`/vault/${vault}/api/tags/${ref}/restore`;
          const restored = await context.client.call<{ tag: string; notes_tagged: number }>("POST", url);
          return print(`Restored #${restored.tag}. Notes: ${restored.notes_tagged}.`);
        }
        const url = path`/vault/${vault}/api/notes/${ref}/restore`;
        const restored = await context.client.call<Note>("POST", url, { version });
        print(`Restored ${restored.path ?? restored.id}.`);
      },
    );

  inVault("trash", "list the deleted notes, tags and files")
    .option("--json")
    .action(async ({ vault, json }: Options<{ json: boolean }>) => {
      const { notes, tags, files } = await context.client.call<Trash>(
        "GET",
        path`/vault/${vault}/api/trash?limit=10000`,
      );
      printList(
        [...notes, ...tags, ...files],
        { json },
        {
          WHAT: labelOf,
          DELETED: (one) => shownTime(one.deletedAt),
          BY: (one) => nameOf(one.deletedBy),
        },
      );
    });

  inVault("purge", "erase a note's earlier versions, a deleted note or file, or the whole trash, for good")
    .argument("[note]", "its path or id; with --file, a file's path in the trash")
    .option("--file", "erase a deleted or replaced file")
    .option("--trash", "erase all that is in the trash")
    .option("--yes", "do not ask")
    .action(
      async (
        ref: string | undefined,
        { vault, file, trash, yes }: Options<{ file: boolean; trash: boolean; yes: boolean }>,
      ) => {
        if ((ref === undefined) !== Boolean(trash))
          throw new TandemError("invalid_request", "Name one note, or give --trash.");
        const [what, url] =
          ref === undefined
            ? ["the trash", path`/vault/${vault}/api/trash`]
            : file
              ? [`the file ${ref}`, path`/vault/${vault}/api/trash/${ref}`]
              : [`the history of ${ref}`, path`/vault/${vault}/api/notes/${ref}/versions`];
        if (!yes && !(await confirm(`Erase ${what} for good?`)))
          throw new TandemError("invalid_request", "Nothing was erased. A script confirms with --yes.");
        await context.client.call("DELETE", url);
        print("Erased. Backups that were made before still hold it.");
      },
    );

  note
    .command("changes")
    .description("list the notes that an agent wrote while it worked on a message")
    .argument("<message>", "its id")
    .option("--json")
    .action(async (id: string, options: { json?: boolean }) => {
      const { notes } = await context.client.call<{ notes: TurnChange[] }>("GET", path`/api/messages/${id}/notes`);
      printList(notes, options, {
        NOTE: (one) => one.path ?? one.id,
        VAULT: (one) => one.vault,
        CHANGE: (one) => one.change,
        STATE: (one) => one.state,
      });
    });

  note
    .command("undo")
    .description("put all those notes back as they were")
    .argument("<message>", "its id")
    .option("--force", "also those that someone has edited since")
    .action(async (id: string, { force }: { force?: boolean }) => {
      type Answer = { restored: number; left: (TurnChange & { reason: string })[] };
      const { restored, left } = await context.client.call<Answer>("POST", path`/api/messages/${id}/notes/restore`, {
        force,
      });
      print(`Put back: ${restored}.`);
      for (const one of left) remark(`Left ${one.path ?? one.id}. ${one.reason}`);
      if (left.some(({ state }) => state === "edited-since") && !force) remark("--force puts back an edited note too.");
      if (left.length > 0) process.exitCode = 1;
    });
}
