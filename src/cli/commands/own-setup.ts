import type { Command } from "commander";
import { hasCode, TandemError } from "../../core/errors.ts";
import type { Thread } from "../../core/message.ts";
import type { ImportableSession, Offer } from "../../core/ports/own-setup.ts";
import { type ListedProjectTool as Listed, titleOf } from "../../core/project-tools.ts";
import type { Def } from "../../http/api/shapes.ts";
import { type Client, path } from "../client.ts";
import { confirm, print, printList, remark, shownTime } from "../console.ts";
import type { Context } from "../context.ts";
import { findDef } from "../definitions.ts";

async function offersOf(client: Client, def: Def): Promise<Offer[]> {
  const route = path`/api/agent-defs/${def.noteId}/offers`;
  const { offers, warnings } = await client.call<{ offers: Offer[]; warnings: string[] }>("GET", route);
  for (const warning of warnings) remark(`warning: ${warning}`);
  return offers;
}

async function toolsOf(client: Client, def: Def): Promise<Listed[]> {
  const route = path`/api/agent-defs/${def.noteId}/project-tools`;
  const { tools, problems } = await client.call<{ tools: Listed[]; problems: string[] }>("GET", route);
  for (const problem of problems) remark(`warning: ${problem}`);
  return tools;
}

async function take(client: Client, def: Def, ids: string[]): Promise<void> {
  await client.call("POST", path`/api/agent-defs/${def.noteId}/offers`, { ids });
  print(`Gave ${def.name} ${ids.join(", ")}.`);
}

/** Follows `agent add`. At a terminal it asks about each toolchain, and elsewhere it names the command. */
export async function offerOwnSetup(client: Client, def: Def): Promise<void> {
  const { name, inService } = def;
  if (!inService) return;
  try {
    const offers = await offersOf(client, def);
    const taken: string[] = [];
    for (const { id, title } of offers.filter(({ kind }) => kind === "toolchain"))
      if (await confirm(`Give ${name} ${title}, read-only?`)) taken.push(id);
    if (taken.length > 0) await take(client, def, taken);
    for (const { id, title } of offers.filter(({ id }) => !taken.includes(id)))
      remark(`On offer: ${title}. To give it: \`tandem agent give ${name} ${id}\``);
    for (const tool of (await toolsOf(client, def)).filter(({ isApproved }) => !isApproved))
      remark(`Not approved: ${titleOf(tool)}. To review it: \`tandem agent tools approve ${name}\``);
  } catch (error) {
    // The agent has been added, also if its node is away.
    if (!hasCode(error, "not_running")) throw error;
  }
}

/** The subcommands of `agent` that bring the owner's set-up and the workspace's tools along. */
export function addOwnSetupCommands(agent: Command, context: Context): void {
  agent
    .command("give")
    .description("give an agent your toolchains, skills, subagents, commands, plugins or name; without ids, list them")
    .argument("<name>")
    .argument("[ids...]")
    .option("--json")
    .action(async (name: string, ids: string[], options: { json?: boolean }) => {
      const def = await findDef(context.client, name);
      if (ids.length > 0) return take(context.client, def, ids);
      printList(await offersOf(context.client, def), options, {
        ID: ({ id }) => id,
        WHAT: ({ title }) => title,
        "": ({ detail }) => detail,
      });
    });

  const tools = agent
    .command("tools")
    .description("list and approve the MCP servers and hooks of an agent's workspace");
  const idOf = ({ kind, name, file }: Listed) => (kind === "mcp" ? name : file);

  /** Those with these ids, or all. */
  async function chosen(def: Def, ids: string[]): Promise<Listed[]> {
    const all = await toolsOf(context.client, def);
    const unknown = ids.find((id) => !all.some((tool) => idOf(tool) === id));
    if (unknown === undefined) return all.filter((tool) => ids.length === 0 || ids.includes(idOf(tool)));
    throw new TandemError(
      "not_found",
      `The workspace has no ${unknown}. \`tandem agent tools ${def.name}\` lists what it has.`,
    );
  }

  tools
    .command("list", { isDefault: true })
    .description("list them, and which are approved")
    .argument("<name>")
    .option("--json")
    .action(async (name: string, options: { json?: boolean }) => {
      printList(await toolsOf(context.client, await findDef(context.client, name)), options, {
        ID: idOf,
        STATUS: ({ isApproved }) => (isApproved ? "approved" : "waiting"),
        WHAT: titleOf,
      });
    });

  tools
    .command("approve")
    .description("review those that wait, and let them run in the sandbox until they change")
    .argument("<name>")
    .argument("[ids...]")
    .option("-y, --yes", "do not ask")
    .action(async (name: string, ids: string[], { yes }: { yes?: boolean }) => {
      const def = await findDef(context.client, name);
      const waiting = (await chosen(def, ids)).filter(({ isApproved }) => !isApproved);
      if (waiting.length === 0) return print("Nothing waits for approval.");
      for (const tool of waiting) {
        print(`${idOf(tool)}\n${tool.text}`);
        if (tool.scripts.length > 0) print(`With these files as they are now: ${tool.scripts.join(", ")}`);
        if (yes || (await confirm(`Run ${titleOf(tool)} in the sandbox of ${name}?`))) {
          await context.client.call("PUT", path`/api/agent-defs/${def.noteId}/project-tools/${tool.digest}`);
          print(`Approved ${titleOf(tool)}.`);
        }
      }
      if (!yes && !process.stdin.isTTY)
        throw new TandemError("invalid_request", "Nothing was approved. Add --yes to let this run.");
    });

  tools
    .command("revoke")
    .description("take approvals back")
    .argument("<name>")
    .argument("[ids...]")
    .action(async (name: string, ids: string[]) => {
      const def = await findDef(context.client, name);
      for (const tool of await chosen(def, ids)) {
        await context.client.call("DELETE", path`/api/agent-defs/${def.noteId}/project-tools/${tool.digest}`);
        print(`${name} works without ${titleOf(tool)}.`);
      }
    });
}

export function addThreadImport(thread: Command, context: Context): void {
  thread
    .command("import")
    .description("go on from a copy of a session that you began in Claude Code")
    .argument("<agent>")
    .argument(
      "[session]",
      "its id, the start of that, or its .jsonl file; by default the latest in the agent's workspace",
    )
    .option("--list", "only list the latest sessions")
    .option("--replace", "take the place of a single-threaded agent's session; its messages stay")
    .option("--json")
    .action(async (agent: string, given: string | undefined, options: { list?: true; replace?: true; json?: true }) => {
      const { client } = context;
      if (options.list) {
        const { sessions } = await client.call<{ sessions: ImportableSession[] }>(
          "GET",
          path`/api/agents/${agent}/importable-sessions`,
        );
        return printList(sessions, options, {
          ID: ({ id }) => id,
          LAST: ({ updatedAt }) => shownTime(updatedAt),
          FOLDER: ({ folder }) => folder,
          TITLE: ({ title }) => title,
        });
      }
      const session = given && /[./]/.test(given) ? context.daemonPath(given) : given;
      const body = { agent, session, replace: options.replace };
      const { thread } = await client.call<{ thread: Thread }>("POST", "/api/threads/import", body);
      print(
        options.json
          ? JSON.stringify(thread, null, 2)
          : `Imported into the thread ${thread.id}. Go on in the app, or with: tandem ask ${agent} --thread ${thread.id} TEXT`,
      );
    });
}
