import type { Command } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { PendingApproval } from "../../http/api/shapes.ts";
import { path } from "../client.ts";
import { print, printList, shownTime } from "../console.ts";
import type { Context } from "../context.ts";

export function addApprovalCommands(program: Command, context: Context): void {
  const approval = program.command("approval").description("decide on tool calls, and answer agents' questions");
  const respond = (id: string, body: object) =>
    context.client.call("POST", path`/api/approvals/${id}`, body).then(() => print("Done."));
  const pending = async () =>
    (await context.client.call<{ approvals: PendingApproval[] }>("GET", "/api/approvals")).approvals;

  approval
    .command("list")
    .description("list what waits for you")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList(await pending(), options, {
        ID: (listed) => listed.id,
        AGENT: (listed) => listed.agent,
        FOR: (listed) => listed.person,
        TOOL: (listed) => listed.tool,
        ALWAYS: (listed) => listed.always?.join(", "),
        UNTIL: (listed) => shownTime(listed.expiresAt),
        INPUT: (listed) => JSON.stringify(listed.input),
      });
    });

  approval
    .command("show")
    .description("show a request, with an edit's diff and the rules that always would store")
    .argument("<id>")
    .action(async (id: string) => {
      const request = (await pending()).find((one) => one.id === id);
      if (!request) throw new TandemError("not_found", `No request "${id}" is waiting. See \`tandem approval list\`.`);
      print(request.prompt);
    });

  const decisions = { allow: "allow a tool call", always: "allow it, and calls like it from now on" };
  for (const [decision, description] of Object.entries(decisions)) {
    approval
      .command(decision)
      .description(description)
      .argument("<id>")
      .action((id: string) => respond(id, { decision }));
  }

  approval
    .command("deny")
    .description("refuse a tool call or a question")
    .argument("<id>")
    .argument("[words...]", "what to tell the agent")
    .action((id: string, words: string[]) => respond(id, { decision: "deny", reason: words.join(" ") }));

  approval
    .command("answer")
    .description("answer a question")
    .argument("<id>")
    .argument("<text...>")
    .action((id: string, words: string[]) => respond(id, { answer: words.join(" ") }));

  approval
    .command("allowed")
    .description("list the rules for what an agent is always allowed")
    .argument("<agent>")
    .option("--json")
    .action(async (agent: string, options: { json?: boolean }) => {
      const { tools } = await context.client.call<{ tools: string[] }>("GET", path`/api/agents/${agent}/allowed-tools`);
      printList(tools, options, { RULE: (rule) => rule });
    });

  approval
    .command("revoke")
    .description("take back one of those rules, so that the agent asks again")
    .argument("<agent>")
    .argument("<rule>")
    .action(async (agent: string, tool: string) => {
      const { removed } = await context.client.call<{ removed: boolean }>(
        "DELETE",
        path`/api/agents/${agent}/allowed-tools/${tool}`,
      );
      print(removed ? `${agent} will ask again.` : `${agent} was not always allowed ${tool}.`);
    });
}
