import type { Command } from "commander";
import { TandemError } from "../../core/errors.ts";
import { parse } from "../../core/parse.ts";
import type { ListedSecret } from "../../core/secret.ts";
import { path } from "../client.ts";
import { print, printList, readSecret, remark } from "../console.ts";
import type { Context } from "../context.ts";

type Names = Record<string, string[]>;

export function addSecretCommands(program: Command, context: Context): void {
  program
    .command("login")
    .description("store a model credential: an API key, or a token from `claude setup-token`")
    .option("--name <name>", "the name by which an agent's credentialRef picks it", "operator")
    .option("--url <url>", "an Anthropic-compatible server to use it with")
    .option("--kind <kind>", "api-key or oauth-token, if its prefix does not tell")
    .action(async ({ name, ...options }: { name: string; url?: string; kind?: string }) => {
      const input = { ...options, token: await readSecret("Paste an API key, or a token from `claude setup-token`") };
      if (context.client.isRunning()) await store(context, path`/api/credentials/claude/${name}`, input);
      else await loginWhileStopped(context, name, input);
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
    .description("store a variable that agents get in their environment")
    .argument("<name>")
    .option("--agent <agent>", "only for this agent, instead of all that you have defined or approved")
    .action(async (name: string, { agent }: { agent?: string }) => {
      await store(context, "/api/credentials/env", {
        name,
        channel: agent,
        value: await readSecret(`The value of ${name}`),
      });
      print(`Stored ${name} for ${agent ?? "every agent that you have defined or approved"}.`);
    });

  secret
    .command("rm")
    .description("remove a variable")
    .argument("<name>")
    .option("--agent <agent>")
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
      const variables = await call<{ default: string[]; channels: Names }>("GET", "/api/credentials/env");
      const servers = await call<{ channels: Names }>("GET", "/api/credentials/mcp");
      const { secrets: unreadable } = await call<{ secrets: ListedSecret[] }>("GET", "/api/credentials/unreadable");
      const rows = (kind: string, names: Names) =>
        Object.entries(names).flatMap(([agent, its]) => its.map((name) => ({ kind, name, agent })));
      const secrets = [
        ...rows("credential", { "": [...(models.defaultSet ? ["operator"] : []), ...models.channels] }),
        ...rows("variable", { "*": variables.default, ...variables.channels }),
        ...rows("mcp", servers.channels),
      ];
      printList(secrets, options, { KIND: (row) => row.kind, NAME: (row) => row.name, AGENT: (row) => row.agent });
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

async function store({ client }: Context, route: string, body: object): Promise<void> {
  const { warning } = await client.call<{ warning?: string }>("POST", route, body);
  if (warning) remark(`warning: ${warning}`);
}

async function remove({ client }: Context, route: string, body?: object): Promise<void> {
  const { removed, warning } = await client.call<{ removed: boolean; warning?: string }>("DELETE", route, body);
  if (warning) remark(`warning: ${warning}`);
  if (!removed)
    throw new TandemError("not_found", "No such secret is stored. `tandem secret list` shows those there are.");
  print("Removed.");
}

async function loginWhileStopped(context: Context, name: string, input: object): Promise<void> {
  const [{ CredentialInput }, { slug }, { openCredentials }] = await Promise.all([
    import("../../credentials/credentials.ts"),
    import("../../agents/fields.ts"),
    import("../../daemon/state.ts"),
  ]);
  const checked = [parse(slug, name, "--name"), parse(CredentialInput, input, "The credential")] as const;
  await context.withDatabase(async (db) => {
    const { credentials } = await openCredentials(context.config, db);
    await credentials.refuseFormerName("credential", checked[0]);
    await credentials.save(...checked);
  });
}
