import { type Command, Option } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { PersonLabel, ReachNotice } from "../../core/person.ts";
import type { AccessRules, Invitation } from "../../core/ports/access.ts";
import { path } from "../client.ts";
import { print, printJson, printList, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { printReach } from "./person.ts";

export async function printInvitation({ client }: Context, name: string, person?: string): Promise<void> {
  const { url, hint } = await client.call<Invitation>("POST", path`/api/channels/${name}/invitations`, { person });
  remark(hint);
  print(url);
}

const WHOSE = ["--person <name>", "whose account it is; default: a new member's, or yours if it is the first"] as const;

type Admitted = { person?: PersonLabel };

/** Says whom an account has been taken for, and what anyone but an owner can now reach. */
async function explainAdmission(context: Context, channel: string, { person }: Admitted): Promise<void> {
  if (person?.role === "owner")
    remark(`It is the account of ${person.name}, an owner. If it is someone else's, let it in again with --person.`);
  else if (person) remark(`It is the ${person.role} ${person.name}.`);
  if (person && person.role !== "owner") await remarkOnReach(context, channel);
}

async function remarkOnReach({ client }: Context, channel: string): Promise<void> {
  const { channels } = await client.call<{ channels: { name: string; agent?: string }[] }>("GET", "/api/channels");
  const agents = channels.flatMap(({ name, agent }) => (name === channel && agent ? agent : []));
  if (agents.length > 0) printReach(await client.call<ReachNotice>("POST", "/api/reach-previews", { agents }));
}

type PairOptions = { deny?: boolean; person?: string };

export async function pair(context: Context, name: string, code: string, { deny, person }: PairOptions = {}) {
  const { request, ...admitted } = await context.client.call<Admitted & { request: AccessRules["requests"][number] }>(
    "POST",
    path`/api/channels/${name}/pairings/${code}`,
    { decision: deny ? "deny" : "allow", person },
  );
  print(`${deny ? "Denied" : "Paired"} ${request.name}, id ${request.id}.`);
  await explainAdmission(context, name, admitted);
}

/** The commands that say who may write to a bot. */
export function addAccessCommands(channel: Command, context: Context): void {
  const command = (name: string, description: string) =>
    channel.command(name).description(description).argument("<name>", "the channel");

  command("invite", "print a link that pairs one person with a bot")
    .option(...WHOSE)
    .action(async (name: string, { person }: { person?: string }) => {
      await printInvitation(context, name, person);
      await remarkOnReach(context, name);
    });

  command("access", "list who may write to a bot, and who has asked to")
    .option("--json")
    .action(async (name: string, options: { json?: boolean }) => {
      const rules = await context.client.call<AccessRules>("GET", path`/api/channels/${name}/access`);
      if (options.json) return printJson(rules);
      remark(`Policy: ${rules.policy}${rules.file ? `, with ${rules.file}` : ""}`);
      printList(rowsOf(rules), options, { ID: (row) => row.id, NAME: (row) => row.name, ACCESS: (row) => row.access });
    });

  command("pair", "let in whoever was given this pairing code")
    .argument("<code>")
    .option("--deny", "drop the request instead")
    .option(...WHOSE)
    .action((name: string, code: string, options: PairOptions) => pair(context, name, code, options));

  command("allow", "let a person or a group in, or change a group's rules")
    .argument("<id>", "as the channel's service gives it")
    .option("--mention", "in a group, answer only what is meant for the bot (the default)")
    .option("--no-mention", "answer every message")
    .addOption(new Option("--from <ids...>", "in a group, only these members").conflicts("anyone"))
    .option("--anyone", "every member (the default)")
    .option(...WHOSE)
    .action(
      async (
        name: string,
        id: string,
        options: { mention?: boolean; from?: string[]; anyone?: boolean; person?: string },
      ) => {
        const allowFrom = options.anyone ? [] : options.from?.flatMap((ids) => ids.split(",")).filter(Boolean);
        const grant = { allowFrom, requireMention: options.mention, person: options.person };
        const admitted = await context.client.call<Admitted>("PUT", path`/api/channels/${name}/access/${id}`, grant);
        print(`Allowed ${id}.`);
        await explainAdmission(context, name, admitted);
      },
    );

  command("revoke", "shut a person or a group out")
    .argument("<id>")
    .action(async (name: string, id: string) => {
      const route = path`/api/channels/${name}/access/${id}`;
      if (!(await context.client.call<{ removed: boolean }>("DELETE", route)).removed)
        throw new TandemError("not_found", `${id} is not listed. \`tandem channel access ${name}\` shows who is.`);
      print(`Revoked ${id}.`);
    });

  command("policy", "choose what a stranger gets")
    .argument("<policy>", "pairing: a code; allowlist: silence; disabled: nobody at all is admitted")
    .action(async (name: string, policy: string) => {
      await context.client.call("PATCH", path`/api/channels/${name}/access`, { policy });
      print(`The policy of ${name} is ${policy}.`);
    });
}

function rowsOf({ people, groups, requests }: AccessRules) {
  const source = (isFromFile?: boolean) => (isFromFile ? " (in the file)" : "");
  return [
    ...people.map(({ person, ...entry }) => ({
      ...entry,
      name: entry.name ?? person?.name,
      access: `${person?.role === "owner" ? "owner" : `member: ${person?.name}`}${source(entry.isFromFile)}`,
    })),
    ...groups.map(({ allowFrom, requireMention, isFromFile, ...group }) => ({
      ...group,
      access: `group: ${allowFrom.join(", ") || "any member"}${requireMention ? ", with a mention" : ""}${source(isFromFile)}`,
    })),
    ...requests.map((request) => ({ ...request, access: `asks, with the code ${request.code}` })),
  ];
}
