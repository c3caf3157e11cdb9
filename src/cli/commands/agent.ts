import { basename, extname } from "node:path";
import type { Command } from "commander";
import { writtenKey } from "../../agents/fields.ts";
import type { ListedBelongings, RemovedAgent } from "../../core/belongings.ts";
import { hasCode, TandemError } from "../../core/errors.ts";
import type { ListedFolder } from "../../core/ports/agent-folders.ts";
import { withHiddenShown } from "../../core/text.ts";
import type { Def } from "../../http/api/shapes.ts";
import { path } from "../client.ts";
import { confirm, megabytes, print, printList, readUserFile, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { findDef, listDefs } from "../definitions.ts";
import { addOwnSetupCommands, offerOwnSetup } from "./own-setup.ts";

const NOTHING_REMOVED = "Nothing was removed.";

export function addAgentCommands(program: Command, context: Context): void {
  const agent = program.command("agent").description("add, list, approve, rename and remove agents");

  agent
    .command("add")
    .description("add an agent from Markdown with front matter, or replace the one of that name")
    .argument("<file>", "a definition, or a Claude Code subagent file; - reads stdin")
    .option("--vault <name>", "the vault that is to hold a new agent's note and messages", "default")
    .action(async (file: string, { vault }: { vault: string }) => {
      const { readMarkdown } = await import("../../agents/front-matter.ts");
      const { fields, body } = readMarkdown(await readUserFile(file), file);
      const key = writtenKey(fields, "name");
      const asked = fields[key] ?? (file === "-" ? undefined : basename(file, extname(file)));
      // Claude Code allows dots in a subagent's name.
      const name = typeof asked === "string" ? asked.replace(/(?<=\w)\.(?=\w)/g, "-") : asked;
      if (name !== asked) remark(`An agent's name has no dots, so ${asked} becomes ${name}.`);
      const spec = { ...fields, [key]: name, ...(body && { systemPrompt: body }) };
      const { def, alreadyRunning } = await context.client.call<{ def: Def; alreadyRunning: boolean }>(
        "POST",
        path`/api/agents?vault=${vault}`,
        spec,
      );
      for (const warning of def.warnings) remark(`warning: ${warning}`);
      print(`${alreadyRunning ? "Replaced" : "Added"} ${def.name}.`);
      await offerOwnSetup(context.client, def);
    });

  agent
    .command("list")
    .description("list the definitions, and why one is not in service")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList(await listDefs(context.client), options, {
        NAME: (def) => def.name || def.noteId,
        STATUS: (def) => def.status,
        MODE: (def) => def.mode,
        MODEL: (def) => def.model ?? "default",
        "": (def) => def.reason ?? def.warnings.join(" "),
      });
    });

  agent
    .command("show")
    .description("print a definition as JSON, with the spec that is in service")
    .argument("<name>")
    .action(async (name: string) => {
      const { noteId } = await findDef(context.client, name);
      print(
        JSON.stringify((await context.client.call<{ def: Def }>("GET", path`/api/agent-defs/${noteId}`)).def, null, 2),
      );
    });

  agent
    .command("approve")
    .description("review and approve the changes that someone else made to a definition")
    .argument("<name>")
    .option("-y, --yes", "do not ask")
    .action(async (name: string, { yes }: { yes?: boolean }) => {
      const { noteId } = await findDef(context.client, name);
      const { def } = await context.client.call<{ def: Def }>("GET", path`/api/agent-defs/${noteId}`);
      const { changes, revision, status, reason, systemPrompt } = def;
      if (status === "error") throw new TandemError("invalid_definition", `Mend the definition first: ${reason}`);
      if (changes.length === 0) return print(`Nothing of ${name} is pending.`);
      const shown = (value: unknown) => withHiddenShown(JSON.stringify(value) ?? "(unset)");
      for (const { field, approved, requested } of changes) {
        print(`${field}\n  - ${shown(approved)}\n  + ${shown(requested)}`);
      }
      if (systemPrompt && !changes.some(({ field }) => field === "systemPrompt"))
        print(`Its instructions, which would use this:\n    ${shown(systemPrompt)}`);
      if (!yes) {
        if (!process.stdin.isTTY)
          throw new TandemError("invalid_request", "Nothing was approved. Add --yes to grant this.");
        if (!(await confirm(`Grant ${name} this?`))) return print("Nothing was approved.");
      }
      await context.client.call("POST", path`/api/agent-defs/${noteId}/approve`, { revision });
      print("Approved.");
    });

  agent
    .command("rename")
    .description("give an agent another name; its secrets, jobs, threads and tokens follow")
    .argument("<name>")
    .argument("<new-name>")
    .action(async (name: string, newName: string) => {
      const { noteId, name: oldName } = await findDef(context.client, name);
      const changes = { metadata: { name: newName } };
      const { def } = await context.client.call<{ def: Def }>("PATCH", path`/api/agent-defs/${noteId}`, changes);
      print(`Renamed ${oldName} to ${def.name}.`);
    });

  addOwnSetupCommands(agent, context);
  addRemovalCommands(agent, context);
}

const locationOf = ({ node, path }: ListedFolder) => (node ? `${node}:${path}` : path);

/** The subcommands of `agent` that remove an agent, and list and remove what it leaves. */
function addRemovalCommands(agent: Command, context: Context): void {
  const get = <Answer>(route: string) => context.client.call<Answer>("GET", route);
  const listRemoved = async () => (await get<{ agents: RemovedAgent[] }>("/api/removed-agents")).agents;
  const listFolders = async () => (await get<{ folders: ListedFolder[] }>("/api/agent-folders")).folders;

  /** A definition or else, by the same name, an agent whose note has disappeared. */
  async function findRemovable(name: string): Promise<{ belongings: ListedBelongings; route: string }> {
    try {
      const route = path`/api/agent-defs/${(await findDef(context.client, name)).noteId}`;
      return { route, ...(await get<{ belongings: ListedBelongings }>(`${route}/belongings`)) };
    } catch (error) {
      const removed = hasCode(error, "unknown_agent") && (await listRemoved()).find((one) => one.name === name);
      if (!removed || removed.belongings.consequences.length === 0) throw error;
      return { route: path`/api/removed-agents/${name}`, belongings: removed.belongings };
    }
  }

  agent
    .command("rm")
    .description("remove an agent with its secrets, jobs and tokens; its messages and its private folder stay")
    .argument("<name>")
    .option("-y, --yes", "do not ask")
    .option("--dry-run", "only say what would go with it")
    .action(async (name: string, { yes, dryRun }: { yes?: boolean; dryRun?: boolean }) => {
      const { belongings, route } = await findRemovable(name);
      for (const line of belongings.consequences) print(line);
      print(`Its messages (${belongings.messages}) and its private folder stay.`);
      if (dryRun) return print(NOTHING_REMOVED);
      if (!yes && process.stdin.isTTY && !(await confirm(`Remove ${name}?`))) return print(NOTHING_REMOVED);
      await context.client.call("DELETE", route);
      print(`Removed ${name}.`);
    });

  agent
    .command("removed")
    .description("list the agents that are gone, and what is kept for each")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList(await listRemoved(), options, {
        NAME: ({ name }) => name,
        MESSAGES: ({ belongings }) => belongings.messages,
        KEPT: ({ belongings }) => (belongings.consequences.length > 0 ? "all that it was given" : "its messages"),
      });
    });

  const folders = agent.command("folders").description("list and remove agents' private folders");

  folders
    .command("list", { isDefault: true })
    .description("list the private folders with their sizes, also those of removed agents")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList(await listFolders(), options, {
        NAME: ({ name }) => name,
        AGENT: ({ inService }) => (inService ? "in service" : "removed"),
        SIZE: ({ bytes }) => megabytes(bytes),
        PATH: locationOf,
      });
    });

  folders
    .command("rm")
    .description("delete an agent's private folder: its home, its private workspace and its git folders")
    .argument("<name>")
    .option("-y, --yes", "do not ask")
    .action(async (name: string, { yes }: { yes?: boolean }) => {
      const { folders: copies } = await get<{ folders: ListedFolder[] }>(path`/api/agent-folders/${name}`);
      for (const copy of copies) print(`${locationOf(copy)} (${megabytes(copy.bytes)})`);
      if (copies.some(({ hasGit }) => hasGit)) print("Its git folders go too, with any commits that are only there.");
      if (!yes && !process.stdin.isTTY)
        throw new TandemError("invalid_request", `${NOTHING_REMOVED} Add --yes to delete these files.`);
      if (!yes && !(await confirm(`Delete the files of ${name}?`))) return print(NOTHING_REMOVED);
      await context.client.call("DELETE", path`/api/agent-folders/${copies[0]?.id ?? name}`);
      print(`Removed the files of ${name}.`);
    });
}
