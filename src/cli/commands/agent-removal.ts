import type { Command } from "commander";
import type { ListedBelongings, RemovedAgent } from "../../core/belongings.ts";
import { hasCode, TandemError } from "../../core/errors.ts";
import type { ListedFolder } from "../../core/ports/agent-folders.ts";
import type { Def } from "../../http/api/shapes.ts";
import { path } from "../client.ts";
import { confirm, megabytes, print, printList } from "../console.ts";
import type { Context } from "../context.ts";

const NOTHING_REMOVED = "Nothing was removed.";

const locationOf = ({ node, path }: ListedFolder) => (node ? `${node}:${path}` : path);

/** The subcommands of `agent` that remove an agent, and list and remove what it leaves. */
export function addRemovalCommands(agent: Command, context: Context, findDef: (name: string) => Promise<Def>): void {
  const get = <Answer>(route: string) => context.client.call<Answer>("GET", route);
  const listRemoved = async () => (await get<{ agents: RemovedAgent[] }>("/api/removed-agents")).agents;
  const listFolders = async () => (await get<{ folders: ListedFolder[] }>("/api/agent-folders")).folders;

  /** A definition or else, by the same name, an agent whose note has disappeared. */
  async function findRemovable(name: string): Promise<{ belongings: ListedBelongings; route: string }> {
    try {
      const route = path`/api/agent-defs/${(await findDef(name)).noteId}`;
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
