import type { Command } from "commander";
import type { PendingApproval } from "../../http/api/shapes.ts";
import { path } from "../client.ts";
import { print, printList } from "../console.ts";
import type { Context } from "../context.ts";

export function addApprovalCommands(program: Command, context: Context): void {
  const approval = program.command("approval").description("decide on tool calls, and answer agents' questions");
  const respond = (id: string, body: object) =>
    context.client.call("POST", path`/api/approvals/${id}`, body).then(() => print("Done."));

  approval
    .command("list")
    .description("list what waits for you")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      const { approvals } = await context.client.call<{ approvals: PendingApproval[] }>("GET", "/api/approvals");
      printList(approvals, options, {
        ID: (listed) => listed.id,
        AGENT: (listed) => listed.agent,
        FOR: (listed) => listed.person,
        TOOL: (listed) => listed.tool,
        UNTIL: (listed) => listed.expiresAt,
        INPUT: (listed) => JSON.stringify(listed.input),
      });
    });

  const decisions = {
    allow: "allow a tool call",
    always: "allow it, and that tool from now on",
    deny: "refuse a tool call or a question",
  };
  for (const [decision, description] of Object.entries(decisions)) {
    approval
      .command(decision)
      .description(description)
      .argument("<id>")
      .action((id: string) => respond(id, { decision }));
  }

  approval
    .command("answer")
    .description("answer a question")
    .argument("<id>")
    .argument("<text...>")
    .action((id: string, words: string[]) => respond(id, { answer: words.join(" ") }));

  approval
    .command("allowed")
    .description("list the tools that an agent is always allowed")
    .argument("<agent>")
    .option("--json")
    .action(async (agent: string, options: { json?: boolean }) => {
      const { tools } = await context.client.call<{ tools: string[] }>("GET", path`/api/agents/${agent}/allowed-tools`);
      printList(tools, options, { TOOL: (tool) => tool });
    });

  approval
    .command("revoke")
    .description("have an agent ask again before it uses a tool")
    .argument("<agent>")
    .argument("<tool>")
    .action(async (agent: string, tool: string) => {
      const { removed } = await context.client.call<{ removed: boolean }>(
        "DELETE",
        path`/api/agents/${agent}/allowed-tools/${tool}`,
      );
      print(removed ? `${agent} will ask again.` : `${agent} was not always allowed ${tool}.`);
    });
}
