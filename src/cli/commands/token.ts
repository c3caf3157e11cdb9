import type { Command } from "commander";
import type { Clients } from "../../auth/oauth/clients.ts";
import type { Tokens } from "../../auth/tokens.ts";
import { parse } from "../../core/parse.ts";
import { path } from "../client.ts";
import { print, printList, shownTime } from "../console.ts";
import type { Context } from "../context.ts";
import { secondsIn } from "../duration.ts";
import { UsageError } from "../exit-codes.ts";

type ListedToken = Awaited<ReturnType<Tokens["list"]>>[number];

/** Tokens are in the database, so these commands work whether or not the daemon runs. */
function withTokens<Result>(context: Context, use: (tokens: Tokens) => Promise<Result>): Promise<Result> {
  return context.withDatabase(async (db) => use((await import("../../auth/tokens.ts")).createTokens({ db })));
}

async function listTokens(context: Context, kind: "sign-in" | "bearer"): Promise<ListedToken[]> {
  if (!context.hasToken) return withTokens(context, (tokens) => tokens.list(kind));
  const { call } = context.client;
  if (kind === "bearer") {
    const { tokens } = await call<{ tokens: (ListedToken & { name?: string })[] }>("GET", "/api/tokens");
    return tokens.map(({ name, ...token }) => ({ ...token, label: name }));
  }
  const { signIns } = await call<{ signIns: (ListedToken & { browser: string })[] }>("GET", "/api/sign-ins");
  return signIns.map(({ browser, ...signIn }) => ({ ...signIn, label: browser }));
}

export function addTokenCommands(program: Command, context: Context): void {
  const token = program
    .command("token")
    .description("print a new bearer token")
    .option(
      "--scope <scopes...>",
      "agent:read, agent:send, agent:write, agent:admin, vault:NAME:read, :write or :admin",
    )
    .option("--name <name>", "what to call it in the list")
    .option("--person <name>", "make it theirs: it then reaches only what they can, by default all of it")
    .option("--channel <channel>", "make it good for this channel alone")
    .option("--tags <tags>", "limit it to the notes that carry one of these tags")
    .option("--ttl <time>", "how long it lasts, such as 30m, 12h or 7d", "90d")
    .action(
      async ({
        name,
        scope,
        person,
        channel,
        tags,
        ttl,
      }: {
        name?: string;
        scope?: string[];
        person?: string;
        channel?: string;
        tags?: string;
        ttl: string;
      }) => {
        if (!scope && person === undefined)
          throw new UsageError(
            `Say what the token is for, as in --scope "agent:read agent:send", or whose it is with --person.`,
          );
        const { TokenRequest } = await import("../../auth/tokens.ts");
        const asked = {
          name,
          scope: scope?.join(" "),
          person,
          channel,
          scoped_tags: tags?.split(/[\s,]+/).filter(Boolean),
          ttlSeconds: secondsIn("--ttl", ttl),
        };
        const request = parse(TokenRequest, asked, "The token");
        const minted = context.hasToken
          ? await context.client.call<{ token: string }>("POST", "/api/tokens", asked)
          : await withTokens(context, (tokens) => tokens.mint(request));
        print(minted.token);
      },
    );

  token
    .command("list")
    .description("list the tokens that are still good")
    .option("--sign-ins", "list the signed-in browsers instead")
    .option("--json")
    .action(async (options: { json?: boolean; signIns?: boolean }) => {
      printList(await listTokens(context, options.signIns ? "sign-in" : "bearer"), options, {
        ID: (listed) => listed.id,
        PERSON: (listed) => listed.person,
        FOR: ({ label, scopes }) => (options.signIns ? label : `${label ? `${label}: ` : ""}${scopes.join(" ")}`),
        "LIMITED TO": (listed) =>
          [listed.channel ?? [], listed.scopedTags?.map((tag) => `#${tag}`) ?? []].flat().join(" "),
        CREATED: (listed) => shownTime(listed.created_at),
        EXPIRES: (listed) => shownTime(listed.expires_at),
      });
    });

  token
    .command("revoke")
    .description("revoke a token or a sign-in at once")
    .argument("<id>")
    .action(async (id: string) => {
      if (context.hasToken) await context.client.call("DELETE", path`/api/tokens/${id}`);
      else await withTokens(context, (tokens) => tokens.revoke(id));
      print("Revoked.");
    });
}

/** Like tokens, clients are in the database. */
export function addClientCommands(program: Command, context: Context): void {
  async function withClients<Result>(use: (clients: Clients) => Promise<Result>): Promise<Result> {
    const { createClients } = await import("../../auth/oauth/clients.ts");
    return context.withDatabase((db) => use(createClients({ db })));
  }

  const client = program.command("client").description("the programs that you let in through OAuth");

  client
    .command("list", { isDefault: true })
    .description("list them")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      const { clients } = context.hasToken
        ? await context.client.call<{ clients: Awaited<ReturnType<Clients["list"]>> }>("GET", "/api/clients")
        : { clients: await withClients((stored) => stored.list()) };
      printList(clients, options, {
        ID: (listed) => listed.id,
        NAME: (listed) => listed.name,
        CHANNEL: (listed) => listed.channel ?? "(the vault)",
        SCOPES: (listed) => listed.scopes.join(" "),
        "LET IN": (listed) => shownTime(listed.created_at),
        RENEWED: (listed) => shownTime(listed.renewed_at),
      });
    });

  client
    .command("revoke")
    .description("lock one out at once")
    .argument("<id>")
    .action(async (id: string) => {
      if (context.hasToken) await context.client.call("DELETE", path`/api/clients/${id}`);
      else await withClients((clients) => clients.revoke(id));
      print("Revoked.");
    });
}
