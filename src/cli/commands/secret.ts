import { type Command, Option } from "commander";
import { TandemError } from "../../core/errors.ts";
import { describeUse, type SecretUse } from "../../core/host-secret.ts";
import type { ListedSecret } from "../../core/secret.ts";
import { path } from "../client.ts";
import { print, printList, readSecret, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { UsageError } from "../exit-codes.ts";
import { KEY_QUESTION, storeKey } from "../setup/key.ts";

type Names = Record<string, string[]>;

interface Variables {
  default: string[];
  channels: Names;
  withHosts?: (SecretUse & { name: string; channel?: string })[];
}

interface SetOptions extends Omit<SecretUse, "hosts"> {
  agent?: string;
  for?: string[];
  plain?: boolean;
}

export function addSecretCommands(program: Command, context: Context): void {
  program
    .command("login")
    .description("store a model credential: an API key, or a token from `claude setup-token`")
    .option("--name <name>", "the name by which an agent's credentialRef picks it", "operator")
    .option("--url <url>", "an Anthropic-compatible server to use it with")
    .option("--kind <kind>", "api-key or oauth-token, if its prefix does not tell")
    .action(async ({ name, ...options }: { name: string; url?: string; kind?: string }) => {
      await storeKey(context, name, { ...options, token: await readSecret(KEY_QUESTION) });
      print(`Stored the credential ${name}, encrypted. \`tandem doctor\` tries it.`);
    });

  program
    .command("logout")
    .description("remove a stored model credential")
    .option("--name <name>", "which one", "operator")
    .action(({ name }: { name: string }) => remove(context, path`/api/credentials/claude/${name}`));

  const secret = program
    .command("secret")
    .description("store variables and MCP tokens for agents; values come from a prompt or stdin");

  secret
    .command("set")
    .description("store a variable for agents; with --for, they use it and never see it")
    .argument("<name>")
    .option("--agent <agent>", "only for this agent, instead of all that you have defined or approved")
    .option(
      "--for <host>",
      "the agent gets a placeholder, which works on this host alone; may be repeated",
      (hosts, earlier: string[] = []) => [...earlier, ...hosts.split(",")],
    )
    .option("--repository <path>", "with --for: only for git and this repository, such as acme/site")
    .option("--own-branch", "with --repository: it pushes only a thread's own branch")
    .addOption(new Option("--plain", "let the agent read it, though it had hosts so far").conflicts("for"))
    .action(async (name: string, { agent, for: hosts, plain, repository, ownBranch }: SetOptions) => {
      if (ownBranch && !repository) throw new UsageError("--own-branch needs --repository, such as acme/site.");
      if (repository && !hosts) throw new UsageError("--repository needs --for, such as github.com.");
      const { use } = await store<{ use?: SecretUse }>(context, "/api/credentials/env", {
        ...{ name, channel: agent, hosts: plain ? [] : hosts, repository, ownBranch },
        value: await readSecret(`The value of ${name}`),
      });
      print(`Stored ${name} for ${agent ?? "every agent that you have defined or approved"}.`);
      if (use) print(`It stays outside the sandbox, and is used ${describeUse(use)}.`);
      else if (!plain) remark("The agent can read this value. To keep a token outside its sandbox, add --for HOST.");
    });

  secret
    .command("rm")
    .description("remove a variable")
    .argument("<name>")
    .option("--agent <agent>", "that agent's own, instead of the shared one")
    .action((name: string, { agent }: { agent?: string }) =>
      remove(context, "/api/credentials/env", { name, channel: agent }),
    );

  secret
    .command("set-mcp")
    .description("store the token that the gateway adds to calls to one of an agent's otherMcps")
    .argument("<agent>")
    .argument("<server>")
    .option("--header <name>", "send it in this header, instead of as a bearer token")
    .action(async (channel: string, name: string, { header }: { header?: string }) => {
      const value = await readSecret(`The token for ${name}`);
      await store(context, "/api/credentials/mcp", {
        channel,
        name,
        ...(header ? { headers: { [header]: value } } : { token: value }),
      });
      print(`Stored the token of ${name} for ${channel}.`);
    });

  secret
    .command("rm-mcp")
    .description("remove an MCP server's token")
    .argument("<agent>")
    .argument("<server>")
    .action((channel: string, name: string) => remove(context, "/api/credentials/mcp", { channel, name }));

  secret
    .command("list")
    .description("list the names of what is stored")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      const { call } = context.client;
      const models = await call<{ defaultSet: boolean; channels: string[] }>("GET", "/api/credentials/claude");
      const variables = await call<Variables>("GET", "/api/credentials/env");
      const servers = await call<{ channels: Names }>("GET", "/api/credentials/mcp");
      const { secrets: unreadable } = await call<{ secrets: ListedSecret[] }>("GET", "/api/credentials/unreadable");
      const rows = (kind: string, names: Names) =>
        Object.entries(names).flatMap(([agent, its]) => its.map((name) => ({ kind, name, agent })));
      const secrets: ({ kind: string; name: string; agent: string } & Partial<SecretUse>)[] = [
        ...rows("credential", { "": [...(models.defaultSet ? ["operator"] : []), ...models.channels] }),
        ...rows("variable", { "*": variables.default, ...variables.channels }).map((row) => {
          const { channel: _, ...use } =
            variables.withHosts?.find(({ name, channel = "*" }) => name === row.name && channel === row.agent) ?? {};
          return { ...row, ...use };
        }),
        ...rows("mcp", servers.channels),
      ];
      printList(secrets, options, {
        KIND: (row) => row.kind,
        NAME: (row) => row.name,
        AGENT: (row) => row.agent,
        USED: ({ hosts, ...limits }) => (hosts ? describeUse({ hosts, ...limits }) : ""),
      });
      for (const { problem, fix } of unreadable) remark(`warning: ${problem} ${fix}`);
    });

  secret
    .command("forget-all")
    .description("erase the value of every stored secret, for when a cluster's secret key is lost")
    .requiredOption("--yes", "confirm it")
    .action(async () => {
      await context.withDatabase((await import("../../db/secrets.ts")).forgetSecrets);
      print("Every stored secret is erased. `tandem secret list` shows which to enter again.");
    });
}

async function store<Answer>({ client }: Context, route: string, body: object): Promise<Answer> {
  const answer = await client.call<Answer & { warning?: string }>("POST", route, body);
  if (answer.warning) remark(`warning: ${answer.warning}`);
  return answer;
}

async function remove({ client }: Context, route: string, body?: object): Promise<void> {
  const { removed, warning } = await client.call<{ removed: boolean; warning?: string }>("DELETE", route, body);
  if (warning) remark(`warning: ${warning}`);
  if (!removed)
    throw new TandemError("not_found", "No such secret is stored. `tandem secret list` shows those there are.");
  print("Removed.");
}
