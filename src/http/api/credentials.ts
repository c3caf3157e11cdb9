import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { Finding } from "../../core/finding.ts";
import { SECRET_USE_FIELDS, SecretUse } from "../../core/host-secret.ts";
import { parse } from "../../core/parse.ts";
import { EVERY_AGENT, ListedSecret, OPERATOR, type SecretKey } from "../../core/secret.ts";
import { checkCredential } from "../../credentials/check.ts";
import { CredentialInput, headerSecret, variableName } from "../../credentials/credentials.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const Variable = z.object({ channel: slug.optional(), name: variableName });
const Saved = ok({
  scope: z.enum(["default", "channel"]),
  channel: z.string().optional(),
  name: z.string().optional(),
  removed: z.boolean().optional(),
  warning: z.string().optional(),
});
const NamesByAgent = z.record(z.string(), z.array(z.string()));

const McpSecret = z.object({ channel: slug, name: slug });
const McpHeaders = McpSecret.extend({
  token: headerSecret.optional(),
  headers: z
    .record(
      z.string().regex(/^[\w-]{1,100}$/),
      z
        .string()
        .max(8192)
        .regex(/^[\x20-\x7e]*$/, "must be one line of plain ASCII"),
    )
    .optional(),
}).refine(({ token, headers }) => token ?? headers, 'needs "token" or "headers"');

/** Whoever names GitHub's own host expects gh to work too. */
function missingHost({ hosts, repository }: SecretUse): string | undefined {
  const lacksApi = hosts.includes("github.com") && !hosts.some((host) => /^(api|\*)\.github\.com$/.test(host));
  return lacksApi && !repository ? "This serves git. For gh, store it for api.github.com too." : undefined;
}

/** Secrets are write-only: no route gives a value back. `channel` names an agent. */
export function credentialRoutes(services: Uses<"credentials" | "definitions" | "identities" | "holds">): Route[] {
  const { credentials, definitions, identities, holds } = services;
  const saved = (channel: string | undefined) => ({
    ok: true,
    channel,
    scope: channel ? ("channel" as const) : ("default" as const),
  });

  async function store(name: string, input: CredentialInput): Promise<void> {
    await credentials.refuseFormerName("credential", name);
    await credentials.save(name, input);
    await holds.reconsider({ credential: name });
  }

  async function remove(key: SecretKey): Promise<boolean> {
    const removed = await credentials.remove(key);
    if (key.kind === "env" && key.scope === EVERY_AGENT) await definitions.followSharedSecrets();
    await holds.reconsider();
    return removed;
  }

  /** A script that still uses an agent's old name must learn that it no longer reaches that agent's secrets. */
  async function renameWarning(name: string | undefined): Promise<string | undefined> {
    const renamedTo = name && (await identities.renameOf(name)).renamedTo;
    return renamedTo && `${name} is now ${renamedTo}, whose secrets are unchanged. To change them, name ${renamedTo}.`;
  }

  /** A secret may be stored ahead of its agent, but a typing error must not pass unremarked. */
  async function unusedBy(name: string | undefined, server?: string): Promise<string | undefined> {
    const agent = (await definitions.agents()).find((candidate) => candidate.name === name);
    if (name && !agent) return `There is no agent named ${name} yet, so nothing uses this.`;
    const isListed = !server || agent?.otherMcps.some((listed) => listed.name === server && "url" in listed);
    return isListed
      ? undefined
      : `${name} has no server named ${server} with a url in "otherMcps", so nothing uses this.`;
  }

  async function namesByAgent(kind: "env" | "mcp"): Promise<Record<string, string[]>> {
    const groups = Map.groupBy(await credentials.list(kind), ({ scope }) => scope);
    return Object.fromEntries([...groups].map(([scope, secrets]) => [scope, secrets.map(({ name }) => name)]));
  }

  return [
    route("GET /api/credentials/claude", {
      summary: "List the model credentials",
      answer: z.object({ defaultSet: z.boolean(), channels: z.array(z.string()) }),
      handle: async () => ({
        defaultSet: await credentials.has(OPERATOR),
        channels: (await credentials.list("credential")).map(({ name }) => name).filter((name) => name !== OPERATOR),
      }),
    }),
    route("GET /api/credentials/unreadable", {
      summary: "List the secrets to enter again, because the key that they were encrypted with is missing",
      answer: z.object({ secrets: z.array(ListedSecret) }),
      handle: async () => ({ secrets: (await credentials.unreadable()).map(({ listed }) => listed) }),
    }),
    route("POST /api/credentials/claude", {
      summary: "Store the default model credential",
      body: CredentialInput,
      answer: Saved,
      handle: ({ body }) => store(OPERATOR, body).then(() => saved(undefined)),
    }),
    route("POST /api/credentials/claude/:name", {
      summary: "Store a named model credential",
      body: CredentialInput,
      answer: Saved,
      handle: ({ params, body }) => store(parse(slug, params.name, "The name"), body).then(() => saved(params.name)),
    }),
    route("POST /api/credentials/check", {
      summary: "Try a model credential against its server, without storing it or spending anything",
      body: CredentialInput,
      answer: z.object({ finding: Finding }),
      handle: async ({ body }) => ({ finding: await checkCredential(credentials.complete(body)) }),
    }),
    route("DELETE /api/credentials/claude/:name", {
      summary: "Remove a model credential. The default is named operator",
      answer: Saved,
      async handle({ params: { name } }) {
        const removed = await credentials.remove({ kind: "credential", scope: EVERY_AGENT, name });
        await holds.reconsider({ credential: name });
        return { ...saved(name), removed, warning: await renameWarning(name) };
      },
    }),

    route("GET /api/credentials/env", {
      summary: "List the names of the secret variables",
      answer: z.object({
        default: z.array(z.string()),
        channels: NamesByAgent,
        withHosts: z
          .array(SecretUse.extend({ name: z.string(), channel: z.string().optional() }))
          .optional()
          .describe("Those that agents get as placeholders, if there are any."),
      }),
      async handle() {
        const { [EVERY_AGENT]: shared = [], ...channels } = await namesByAgent("env");
        const withHosts = (await credentials.list("env")).flatMap(({ scope, name, use }) =>
          use ? { name, channel: scope || undefined, ...use } : [],
        );
        return { default: shared, channels, withHosts: withHosts.length > 0 ? withHosts : undefined };
      },
    }),
    route("POST /api/credentials/env", {
      summary: "Store a secret variable for one agent, or for all",
      body: Variable.extend({
        value: z
          .string()
          .min(1)
          .max(32_768)
          .regex(/^[^\0]*$/, "must not hold a NUL"),
        ...SECRET_USE_FIELDS,
      }).strict(),
      answer: Saved.extend({ use: SecretUse.optional().describe("Absent for a variable that the agent can read.") }),
      async handle({ body: { channel, name, value, ...stated } }) {
        if (channel) await credentials.refuseFormerName("env", channel);
        const use = await credentials.saveVariable(channel ?? EVERY_AGENT, name, value, stated);
        if (!channel) await definitions.followSharedSecrets();
        await holds.reconsider();
        return { ...saved(channel), name, use, warning: (await unusedBy(channel)) ?? (use && missingHost(use)) };
      },
    }),
    route("DELETE /api/credentials/env", {
      summary: "Remove a secret variable",
      body: Variable,
      answer: Saved,
      handle: async ({ body: { channel, name } }) => ({
        ...saved(channel),
        name,
        removed: await remove({ kind: "env", scope: channel ?? EVERY_AGENT, name }),
        warning: await renameWarning(channel),
      }),
    }),

    route("GET /api/credentials/mcp", {
      summary: "List the MCP servers that have stored headers",
      answer: z.object({ channels: NamesByAgent }),
      handle: async () => ({ channels: await namesByAgent("mcp") }),
    }),
    route("POST /api/credentials/mcp", {
      summary: "Store the bearer token or headers for one of an agent's otherMcps",
      body: McpHeaders,
      answer: Saved,
      async handle({ body: { channel, name, token, headers } }) {
        await credentials.refuseFormerName("mcp", channel);
        await credentials.saveMcpHeaders(channel, name, {
          ...headers,
          ...(token && { authorization: `Bearer ${token}` }),
        });
        await holds.reconsider();
        return { ...saved(channel), name, warning: await unusedBy(channel, name) };
      },
    }),
    route("DELETE /api/credentials/mcp", {
      summary: "Remove an MCP server's stored headers",
      body: McpSecret,
      answer: Saved,
      handle: async ({ body: { channel, name } }) => ({
        ...saved(channel),
        name,
        removed: await remove({ kind: "mcp", scope: channel, name }),
        warning: await renameWarning(channel),
      }),
    }),
  ];
}
