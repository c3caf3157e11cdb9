import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import { LOOPBACK_NAMES } from "../../core/loopback.ts";
import type { BegunSignIn, ListedMcpServer, McpTool } from "../../core/mcp-servers.ts";
import { counted } from "../../core/text.ts";
import { type Client, path } from "../client.ts";
import { print, printList, readSecret, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { UsageError } from "../exit-codes.ts";
import { openInBrowser } from "./open.ts";

const POLL_MS = 500;

const ACCESS = { none: "none", token: "stored token", hub: "token from the hub", "sign-in": "signed in" };

interface LoginOptions {
  clientId?: string;
  clientSecret?: boolean;
  scope?: string;
}

const routeOf = (agent: string, server: string) => path`/api/agents/${agent}/mcp-servers/${server}`;

const listServers = async (client: Client) =>
  (await client.call<{ servers: ListedMcpServer[] }>("GET", "/api/mcp-servers")).servers;

const toolsOf = async (client: Client, agent: string, server: string) =>
  (await client.call<{ tools: McpTool[] }>("POST", `${routeOf(agent, server)}/test`)).tools;

export function addMcpCommands(program: Command, context: Context): void {
  const mcp = program.command("mcp").description("sign in to agents' remote MCP servers, and test them");

  mcp
    .command("list")
    .description("list the remote MCP servers, and how Tandem gets in")
    .argument("[agent]")
    .option("--json")
    .action(async (agent: string | undefined, options: { json?: boolean }) => {
      const servers = (await listServers(context.client)).filter((server) => !agent || server.agent === agent);
      printList(servers, options, {
        AGENT: (server) => server.agent,
        SERVER: ({ name }) => name,
        ADDRESS: ({ url }) => url ?? "(no longer listed)",
        ACCESS: ({ access, problem }) => problem ?? ACCESS[access],
      });
    });

  mcp
    .command("test")
    .description("connect to a server as the agent would, and list its tools")
    .argument("<agent>")
    .argument("<server>")
    .option("--json")
    .action(async (agent: string, server: string, options: { json?: boolean }) => {
      const tools = await toolsOf(context.client, agent, server);
      printList(tools, options, { TOOL: ({ name }) => name, DESCRIPTION: ({ description }) => description });
    });

  mcp
    .command("login")
    .description("sign in to a server in a browser, on this machine or any other")
    .argument("<agent>")
    .argument("<server>")
    .option("--client-id <id>", "of an OAuth app of your own, for a server at which Tandem cannot register")
    .option("--client-secret", "ask for that app's secret, or read it from stdin")
    .option("--scope <scopes>", "ask for these, separated by spaces, instead of what the server names")
    .action((agent: string, server: string, options: LoginOptions) => login(context.client, agent, server, options));

  mcp
    .command("logout")
    .description("end a sign-in")
    .argument("<agent>")
    .argument("<server>")
    .action(async (agent: string, server: string) => {
      const route = `${routeOf(agent, server)}/sign-in`;
      const { removed, revoked } = await context.client.call<{ removed: boolean; revoked: boolean }>("DELETE", route);
      if (!removed) throw new TandemError("not_found", `${agent} is not signed in to ${server}.`);
      print(`Signed ${agent} out of ${server}.`);
      if (!revoked) remark("Tandem has deleted the tokens. The service may still list it among your connected apps.");
    });
}

async function login(client: Client, agent: string, server: string, options: LoginOptions): Promise<void> {
  if (options.clientSecret && !options.clientId) throw new UsageError("--client-secret needs --client-id.");
  const clientSecret = options.clientSecret && (await readSecret("The client secret"));
  const { url, redirectUri, sharedWith } = await client
    .call<BegunSignIn>("POST", `${routeOf(agent, server)}/sign-in`, { ...options, clientSecret })
    .catch((error) => {
      if (hasCode(error, "mcp_client_needed")) error.message += " Use --client-id, and --client-secret if it has one.";
      throw error;
    });
  const others = sharedWith.length > 0 ? `, such as ${sharedWith.join(", ")}` : "";
  remark(`${agent} will act as you at ${server}, for everyone who may use it${others}.`);
  remark("Open this address, and sign in:");
  print(url);
  openInBrowser(url);
  if (LOOPBACK_NAMES.includes(new URL(redirectUri).hostname))
    remark("A browser on another machine ends on a page that does not load. Paste that page's address here.");
  await waitForAnswer(client, agent, server);
  const tools = await toolsOf(client, agent, server).catch((error) => remark(`warning: ${messageOf(error)}`));
  print(`Signed ${agent} in to ${server}${tools ? `, which has ${counted(tools.length, "tool")}` : ""}.`);
}

/** The answer comes to the daemon from the browser, or is pasted here. */
async function waitForAnswer(client: Client, agent: string, name: string): Promise<void> {
  const pasted: string[] = [];
  // A terminal's own line editing cuts a line at 1,024 or 4,096 bytes, which an address can pass.
  using lines = createInterface({ input: process.stdin, output: process.stdin.isTTY ? process.stderr : undefined });
  lines.on("line", (line) => line.trim() && pasted.push(line));
  lines.on("SIGINT", () => process.kill(process.pid, "SIGINT"));
  for (;;) {
    for (const address of pasted.splice(0)) {
      await client.call("POST", "/api/mcp-sign-in", { address }).catch((error) => {
        if (!hasCode(error, "invalid_request", "not_found")) throw error;
        remark(error.message);
      });
    }
    const server = (await listServers(client)).find((one) => one.agent === agent && one.name === name);
    if (server?.attempt?.error) throw new TandemError("mcp_failed", server.attempt.error);
    if (server?.access === "sign-in" && !server.attempt) return;
    if (!server?.attempt)
      throw new TandemError("conflict", `${agent} or its sign-in was changed meanwhile. Begin again.`);
    await sleep(POLL_MS);
  }
}
