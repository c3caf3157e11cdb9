import type { Command } from "commander";
import type { Clients } from "../../auth/oauth/clients.ts";
import type { Tokens } from "../../auth/tokens.ts";
import { TandemError } from "../../core/errors.ts";
import { parse } from "../../core/parse.ts";
import { print, printList } from "../console.ts";
import type { Context } from "../context.ts";

const SECONDS_PER = new Map([
  ["", 1],
  ["s", 1],
  ["m", 60],
  ["h", 3600],
  ["d", 86_400],
  ["w", 604_800],
]);

/** These go straight to the database, so they work whether or not the daemon runs. */
export function addTokenCommands(program: Command, context: Context): void {
  async function withTokens<Result>(use: (tokens: Tokens) => Promise<Result>): Promise<Result> {
    const { createTokens } = await import("../../auth/tokens.ts");
    return context.withDatabase((db) => use(createTokens({ db })));
  }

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
          throw new TandemError(
            "invalid_request",
            `Say what the token is for, as in --scope "agent:read agent:send", or whose it is with --person.`,
          );
        const { TokenRequest } = await import("../../auth/tokens.ts");
        const asked = {
          name,
          scope: scope?.join(" "),
          person,
          channel,
          scoped_tags: tags?.split(/[\s,]+/).filter(Boolean),
          ttlSeconds: seconds(ttl),
        };
        const request = parse(TokenRequest, asked, "The token");
        print((await withTokens((tokens) => tokens.mint(request))).token);
      },
    );

  token
    .command("list")
    .description("list the tokens that are still good")
    .option("--sign-ins", "list the signed-in browsers instead")
    .option("--json")
    .action(async (options: { json?: boolean; signIns?: boolean }) => {
      printList(await withTokens((tokens) => tokens.list(options.signIns ? "sign-in" : "bearer")), options, {
        ID: (listed) => listed.id,
        PERSON: (listed) => listed.person,
        FOR: ({ label, scopes }) => (options.signIns ? label : `${label ? `${label}: ` : ""}${scopes.join(" ")}`),
        "LIMITED TO": (listed) =>
          [listed.channel ?? [], listed.scopedTags?.map((tag) => `#${tag}`) ?? []].flat().join(" "),
        CREATED: (listed) => listed.created_at,
        EXPIRES: (listed) => listed.expires_at,
      });
    });

  token
    .command("revoke")
    .description("revoke a token or a sign-in at once")
    .argument("<id>")
    .action(async (id: string) => {
      await withTokens((tokens) => tokens.revoke(id));
      print("Revoked.");
    });
}

function seconds(ttl: string): number {
  const [, amount, unit = ""] = /^(\d+)\s*([a-z]?)$/.exec(ttl.trim().toLowerCase()) ?? [];
  const total = Number(amount) * (SECONDS_PER.get(unit) ?? Number.NaN);
  if (total > 0) return total;
  throw new TandemError(
    "invalid_request",
    `--ttl is ${ttl}, which is not a length of time. Write it as 30m, 12h or 7d.`,
  );
}

/** These go straight to the database, so they work whether or not the daemon runs. */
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
      printList(await withClients((clients) => clients.list()), options, {
        ID: (listed) => listed.id,
        NAME: (listed) => listed.name,
        CHANNEL: (listed) => listed.channel ?? "(the vault)",
        SCOPES: (listed) => listed.scopes.join(" "),
        "LET IN": (listed) => listed.created_at,
        RENEWED: (listed) => listed.renewed_at,
      });
    });

  client
    .command("revoke")
    .description("lock one out at once")
    .argument("<id>")
    .action(async (id: string) => {
      await withClients((clients) => clients.revoke(id));
      print("Revoked.");
    });
}
