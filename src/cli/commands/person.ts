import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { ListedPerson, ReachNotice } from "../../core/person.ts";
import type { Invitation } from "../../core/ports/access.ts";
import { spentOf } from "../../core/text.ts";
import { path } from "../client.ts";
import { confirm, print, printList, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { UsageError } from "../exit-codes.ts";
import { saveDownload } from "./backup.ts";

const NOTHING_REMOVED = "Nothing was removed.";

interface Grants {
  role?: string;
  agents?: string[];
  share?: string[];
  budget?: number | "none";
}

type Saved = { person: ListedPerson; reach: ReachNotice };

export function printReach({ sentence, warnings }: ReachNotice): void {
  remark(sentence);
  for (const warning of warnings) remark(`Warning: ${warning}`);
}

export function addPersonCommands(program: Command, context: Context): void {
  const person = program.command("person").description("add, list, invite and remove the people who use Tandem");
  const command = (name: string, description: string) =>
    person.command(name).description(description).argument("<name>");

  withGrants(command("add", "add a person")).action(async (name: string, grants: Grants) => {
    const saved = await context.client.call<Saved>("POST", "/api/people", { name, ...bodyOf(grants) });
    print(`Added ${saved.person.name}.`);
    printReach(saved.reach);
    remark(`To invite them: \`tandem person link ${saved.person.id}\`.`);
  });

  withGrants(command("set", 'change a person or a group; each list replaces the old one, and "" empties it'))
    .option("--rename <name>", "their new name")
    .action(async (name: string, { rename, ...grants }: Grants & { rename?: string }) => {
      if (rename === undefined && Object.keys(grants).length === 0)
        throw new UsageError("Say what to change. `tandem person set --help` lists the options.");
      const saved = await context.client.call<Saved>("PATCH", path`/api/people/${name}`, {
        name: rename,
        ...bodyOf(grants),
      });
      print(`Saved ${saved.person.name}.`);
      printReach(saved.reach);
    });

  person
    .command("list")
    .description("list the people and the group chats")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      const { people, groups } = await context.client.call<Record<"people" | "groups", ListedPerson[]>>(
        "GET",
        "/api/people",
      );
      printList([...people, ...groups], options, {
        NAME: (listed) => listed.name,
        ROLE: ({ role, removedAt }) => (removedAt ? "removed" : role),
        AGENTS: ({ role, agents }) => (role === "owner" ? "(all)" : agents.join(", ")),
        NOTES: ({ sharedTags }) =>
          sharedTags.map(({ tag, access }) => `#${tag}${access === "write" ? ":write" : ""}`).join(" "),
        ACCOUNTS: ({ accounts }) => accounts.map(({ transport, id }) => `${transport}:${id}`).join(" "),
        TODAY: ({ spentTodayUsd, dailyBudgetUsd }) => spentOf(spentTodayUsd, dailyBudgetUsd),
      });
    });

  command("link", "print a link that signs one browser in as this person")
    .option("--channel <channel>", "pair one of their chat accounts with this bot instead")
    .action(async (name: string, { channel }: { channel?: string }) => {
      const { url, hint } = await context.client.call<Invitation>("POST", path`/api/people/${name}/invitations`, {
        channel,
      });
      remark(hint);
      print(url);
    });

  command("rm", "remove a person or a group, with their sign-ins, chats, messages and schedules")
    .addOption(
      new Option("--export <file>", "save their data as a .tar.gz, and then delete it here").conflicts("delete"),
    )
    .option("--delete", "delete their data")
    .option("--this-node-only", "in a cluster, export without the folders on other nodes")
    .option("--force", "export even to where an agent can read it")
    .option("-y, --yes", "do not ask")
    .action((name: string, options: RemoveOptions) => remove(context, name, options));
}

function withGrants(command: Command): Command {
  const words = (given: string, earlier: string[] = []) => [...earlier, ...given.split(/[\s,]+/).filter(Boolean)];
  return command
    .option("--role <role>", "member (the default), or owner")
    .option("--agents <agents>", "those that they may use, with commas", words)
    .option("--share <tags>", "your notes that they may read, by tag; TAG:write lets them edit", words)
    .option("--budget <dollars>", "the most that they may spend in a day, or none", readBudget);
}

function readBudget(given: string): Grants["budget"] {
  if (/^none$/i.test(given)) return "none";
  if (/^\$?(\d+\.?\d*|\.\d+)$/.test(given)) return Number(given.replace("$", ""));
  throw new InvalidArgumentError("Give an amount in dollars, such as 2.50, or none.");
}

function bodyOf({ role, agents, share, budget }: Grants) {
  const sharedTags = share?.map((one) => {
    const [, tag, access] = /^(.*?)(?::(read|write))?$/.exec(one) ?? [];
    return { tag, access };
  });
  return { role, agents, sharedTags, dailyBudgetUsd: budget === "none" ? null : budget };
}

type RemoveOptions = { export?: string; delete?: boolean; thisNodeOnly?: boolean; force?: boolean; yes?: boolean };

async function remove(context: Context, name: string, options: RemoveOptions): Promise<void> {
  const { client } = context;
  const { person, consequences } = await client.call<{ person: ListedPerson; consequences: string[] }>(
    "GET",
    path`/api/people/${name}`,
  );
  const [route, file] = [path`/api/people/${person.id}`, options.export && resolve(options.export)];
  for (const line of consequences) remark(line);
  if (!file && !options.delete)
    throw new TandemError(
      "invalid_request",
      `${NOTHING_REMOVED} Say what becomes of their data: --export FILE, or --delete.`,
    );
  if (file && existsSync(file))
    throw new TandemError("conflict", `${file} exists, and an export replaces no file. Name another.`);
  if (file) await (await import("../backup-readers.ts")).checkReaders(file, context.localConfig, options);
  if (!options.yes && !process.stdin.isTTY)
    throw new TandemError("invalid_request", `${NOTHING_REMOVED} Add --yes to remove ${person.name}.`);
  const fate = file ? `move their data to ${file}` : "delete their data for good";
  if (!options.yes && !(await confirm(`Remove ${person.name}, and ${fate}?`))) return print(NOTHING_REMOVED);

  if (file) {
    await client.call("DELETE", `${route}?data=keep`);
    try {
      const { body } = await client.request("GET", `${route}/export?thisNodeOnly=${options.thisNodeOnly ?? false}`);
      await saveDownload(body ?? ReadableStream.from([]), file);
    } catch (error) {
      remark(`${person.name} is removed, and their data is kept. Run this again to export it.`);
      throw error;
    }
  }
  await client.call("DELETE", `${route}?data=delete`).catch((error) => {
    if (file)
      remark(`The export in ${file} is complete. To finish, run this again with --delete in place of --export.`);
    throw error;
  });
  print(`Removed ${person.name}. Their data is ${file ? `in ${file}` : "deleted"}.`);
}
