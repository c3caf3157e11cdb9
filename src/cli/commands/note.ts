import { type Command, InvalidArgumentError } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { Author, NoteVersion, Trash, TurnChange } from "../../core/ports/note-history.ts";
import type { Note } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { path } from "../client.ts";
import { confirm, print, printList, remark } from "../console.ts";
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
            `Version ${one.version}, ${ending(one)} at ${one.replacedAt}\n${one.diff ?? "Too large to compare.\n"}`,
          );
        return;
      }
      printList(
        versions,
        { json },
        {
          VERSION: (one) => one.version,
          BY: (one) => nameOf(one.by),
          UNTIL: (one) => one.replacedAt,
          THEN: ending,
        },
      );
    });

  inVault("restore", "bring back a deleted note, or an earlier version")
    .argument("<note>", "its path or id; with --tag, a deleted tag")
    .argument("[version]", "default: the latest earlier one", versionNumber)
    .option("--tag", "put a deleted tag back on its notes")
    .action(async (ref: string, version: number | undefined, { vault, tag }: Options<{ tag: boolean }>) => {
      if (tag) {
        const url = path`/vault/${vault}/api/tags/${ref}/restore`;
        const restored = await context.client.call<{ tag: string; notes_tagged: number }>("POST", url);
        return print(`Restored #${restored.tag}. Notes: ${restored.notes_tagged}.`);
      }
      const url = path`/vault/${vault}/api/notes/${ref}/restore`;
      const restored = await context.client.call<Note>("POST", url, { version });
      print(`Restored ${restored.path ?? restored.id}.`);
    });

  inVault("trash", "list the deleted notes and tags")
    .option("--json")
    .action(async ({ vault, json }: Options<{ json: boolean }>) => {
      const { notes, tags } = await context.client.call<Trash>("GET", path`/vault/${vault}/api/trash?limit=10000`);
      printList(
        [...notes, ...tags],
        { json },
        {
          WHAT: (one) => ("tag" in one ? `#${one.tag}` : (one.path ?? one.id)),
          DELETED: (one) => one.deletedAt,
          BY: (one) => nameOf(one.deletedBy),
        },
      );
    });

  inVault("purge", "erase a note's earlier versions, a deleted note or the whole trash, for good")
    .argument("[note]", "its path or id")
    .option("--trash", "erase all that is in the trash")
    .option("--yes", "do not ask")
    .action(async (ref: string | undefined, { vault, trash, yes }: Options<{ trash: boolean; yes: boolean }>) => {
      if ((ref === undefined) !== Boolean(trash))
        throw new TandemError("invalid_request", "Name one note, or give --trash.");
      if (!yes && !(await confirm(`Erase ${ref === undefined ? "the trash" : `the history of ${ref}`} for good?`)))
        throw new TandemError("invalid_request", "Nothing was erased. A script confirms with --yes.");
      await context.client.call(
        "DELETE",
        ref === undefined ? path`/vault/${vault}/api/trash` : path`/vault/${vault}/api/notes/${ref}/versions`,
      );
      print("Erased. Backups that were made before still hold it.");
    });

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
