import type { Command } from "commander";
import type { NodeLoad } from "../../core/ports/cluster.ts";
import { path } from "../client.ts";
import { commandName, print, printList, remark, shownTime } from "../console.ts";
import type { Context } from "../context.ts";

export function addClusterCommands(program: Command, context: Context): void {
  const nodes = program
    .command("nodes")
    .description("list the nodes of a cluster, and their load")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList((await context.client.call<{ nodes: NodeLoad[] }>("GET", "/api/nodes")).nodes, options, {
        NAME: (node) => node.name,
        ROLE: (node) => node.role,
        STATE: (node) => node.state,
        RUNNING: (node) => `${node.running}/${node.maxTurns}`,
        WAITING: (node) => node.waiting,
        VERSION: (node) => node.version,
        STARTED: (node) => shownTime(node.startedAt),
      });
    });

  nodes
    .command("rm")
    .description("take a node that has stopped or is lost off the list")
    .argument("<name>")
    .action(async (name: string) => {
      await context.client.call("DELETE", path`/api/nodes/${name}`);
      print(`Removed ${name}.`);
    });

  program
    .command("move")
    .description("move this install from SQLite to the PostgreSQL of TANDEM_DATABASE_URL")
    .action(async () => {
      const { moveToPostgres } = await import("../move-to-postgres.ts");
      const { address, name, pinned, unpinned } = await moveToPostgres(context.config, remark);
      const lines = [
        `Moved to ${address}. This folder is now the node ${name}; start it with \`${commandName()} serve\` and the same variables.`,
        pinned.length > 0 && `These agents have host paths, and are now pinned to ${name}: ${pinned.join(", ")}.`,
        unpinned.length > 0 && `These wait until their definitions say "worker: ${name}": ${unpinned.join(", ")}.`,
      ];
      print(lines.filter(Boolean).join("\n"));
    });
}
