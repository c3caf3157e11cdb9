import { z } from "zod";
import { isArchiveName, renameOf } from "../agents/identity/holders.ts";
import { findAgent, listAgents } from "../agents/roster.ts";
import type { Agent } from "../core/agent.ts";
import { describeRename } from "../core/belongings.ts";
import { branchOf } from "../core/checkout.ts";
import { TandemError } from "../core/errors.ts";
import { type HostSecret, placeholderOf, type SecretUse } from "../core/host-secret.ts";
import type { Bearer, Credential, GatewayServices } from "../core/ports/gateway.ts";
import type { HubGrant } from "../core/ports/hub.ts";
import { agentIn, EVERY_AGENT, OPERATOR, readable, type SecretKey, UnreadableSecret } from "../core/secret.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { listSecrets, removeSecrets, type Secrets } from "../db/secrets.ts";
import { authorizationForPush, headerValue, useAfter } from "./host-secrets.ts";

/** Variables that the sandbox or Claude Code relies on, or that load code into the programs that build the sandbox. */
const RESERVED_VARIABLE = /^(ANTHROPIC_|CLAUDE|LD_|DYLD_)|^(HOME|PATH|TMPDIR|BASH_ENV|ENV|(HTTPS?|ALL|NO)_PROXY)$/i;

export const headerSecret = z
  .string()
  .trim()
  .min(1)
  .max(8192)
  .regex(/^[\x21-\x7e]*$/, "must be one word of plain ASCII. Paste it again, without spaces or line breaks");

export const CredentialInput = z.object({
  token: headerSecret,
  /** Told from the token's prefix when absent. */
  kind: z.enum(["api-key", "oauth-token"]).optional(),
  /** An Anthropic-compatible server. */
  url: z.url({ protocol: /^https?$/, error: "must be an http or https URL" }).optional(),
});
export type CredentialInput = z.infer<typeof CredentialInput>;

export const variableName = z
  .string()
  .trim()
  .regex(/^[A-Za-z_]\w{0,127}$/, "must be a variable's name, such as GITHUB_TOKEN")
  .refine(
    (name) => !RESERVED_VARIABLE.test(name),
    'is one that the sandbox or Claude Code sets. For a model key use `tandem login`, and for PATH the "path" field',
  );

export interface CredentialsDeps {
  db: Db;
  secrets: Secrets;
  /** Serves as the operator's credential while none is stored. */
  fallback?: CredentialInput;
  /** For a credential that names no server. */
  modelUrl: string;
  /** Used in place of every credential, so that a demo can never reach a real model. */
  override?: Credential;
  bearerOf(server: McpAccess): Bearer;
}

/** One of an agent's remote MCP servers, and what it has in place of a sign-in. */
export interface McpAccess {
  definitionId: string;
  agent: string;
  name: string;
  url: string;
  hasToken: boolean;
  grant?: HubGrant;
}

export type Credentials = ReturnType<typeof createCredentials>;

/** The secrets that agents run on. They go in through the API and come out only towards a gateway or a sandbox. */
export function createCredentials({ db, secrets, fallback, modelUrl, override, bearerOf }: CredentialsDeps) {
  async function find(from: Db, names: string[]): Promise<{ name: string; credential?: Credential }> {
    const stored = await secrets.readAll(from, "credential", EVERY_AGENT);
    const name = names.find((candidate) => stored.has(candidate)) ?? names.at(-1) ?? OPERATOR;
    const json = readable(stored.get(name));
    const input: CredentialInput | undefined = json ? JSON.parse(json) : name === OPERATOR ? fallback : undefined;
    return { name, credential: override ?? (input && complete(input, modelUrl)) };
  }

  /** A secret for a name that no agent in service has is for the next that takes it, not for a removed one. */
  async function putIn(tx: Tx, key: SecretKey, value: string, use?: SecretUse): Promise<void> {
    const name = agentIn(key);
    const forNextAgent = name !== EVERY_AGENT && !isArchiveName(name) && !(await findAgent(tx, name));
    await secrets.put(tx, key, value, { forNextAgent, use });
  }
  const put = (key: SecretKey, value: string) => transact(db, (tx) => putIn(tx, key, value));

  /** The variables that an agent gets: its own, then the shared ones that have other names. */
  async function listFor(from: Db, agent: Agent) {
    const all = await listSecrets(from, "env");
    const own = all.filter(({ scope }) => scope === agent.name);
    const shared = all.filter(({ scope, name }) => scope === EVERY_AGENT && !own.some((one) => one.name === name));
    return agent.sharedSecrets ? [...own, ...shared] : own;
  }

  /** The same with their real values. */
  async function readFor(from: Db, agent: Agent) {
    const variables = [];
    for (const [scope, listed] of Map.groupBy(await listFor(from, agent), (one) => one.scope)) {
      const values = await secrets.readAll(from, "env", scope);
      for (const { name, use } of listed) {
        const value = readable(values.get(name));
        if (value !== undefined) variables.push({ name, value, use });
      }
    }
    return variables;
  }

  async function hostSecretsOf(from: Db, agent: Agent, threadId?: string): Promise<HostSecret[]> {
    const branch = threadId && branchOf(threadId);
    return (await readFor(from, agent)).flatMap(({ use, ...one }) => (use ? { ...one, ...use, branch } : []));
  }

  const credentials = {
    complete: (input: CredentialInput) => override ?? complete(input, modelUrl),
    named: async (name: string) => (await find(db, [name])).credential,
    /** Whether there is a credential of this name, even one that cannot be read. */
    has: async (name: string) =>
      (await secrets.readAll(db, "credential", EVERY_AGENT)).has(name) ||
      (await find(db, [name])).credential !== undefined,
    save: (name: string, input: CredentialInput) =>
      put({ kind: "credential", scope: EVERY_AGENT, name }, JSON.stringify(input)),
    /** Gives the use that the variable has now. */
    saveVariable: (scope: string, name: string, value: string, stated: Partial<SecretUse> = {}) =>
      transact(db, async (tx) => {
        const former = (await listSecrets(tx, "env")).find((one) => one.scope === scope && one.name === name);
        const use = useAfter(former?.use, stated);
        await putIn(tx, { kind: "env", scope, name }, use ? headerValue(value) : value, use);
        return use;
      }),
    /** A bearer token takes the place of a sign-in, which would otherwise go before it. */
    saveMcpHeaders: (agent: string, name: string, headers: Record<string, string>) =>
      transact(db, async (tx) => {
        await putIn(tx, { kind: "mcp", scope: agent, name }, JSON.stringify(headers));
        if (hasAuthorization(headers) && (await findAgent(tx, agent)))
          await removeSecrets(tx, { kind: "mcp-sign-in", scope: agent, name });
      }),
    list: (kind: SecretKey["kind"]) => listSecrets(db, kind),
    listFor,
    remove: (key: SecretKey) => removeSecrets(db, key),

    /** A credential stored under the agent's own name goes before the operator's. */
    of: (from: Db, { name, credentialRef }: Agent) =>
      find(from, credentialRef === OPERATOR ? [name, OPERATOR] : [credentialRef]),

    /** The variables as a sandbox gets them: one that has hosts holds its placeholder. */
    async variablesOf(from: Db, agent: Agent): Promise<Record<string, string>> {
      const variables = await readFor(from, agent);
      return Object.fromEntries(variables.map(({ name, value, use }) => [name, use ? placeholderOf(name) : value]));
    },

    /** What that sandbox's gateway swaps in for the placeholders. */
    hostSecretsOf,

    /**
     * The `Authorization` header with which git on the host pushes a thread's work to `branch` at `url`. Undefined if
     * the agent has no secret for that host, or none whose limits allow it. An agent's secrets serve all its audiences.
     */
    async pushAuthorization(push: { agent: Agent; threadId: string; url: string; branch: string }) {
      return authorizationForPush(await hostSecretsOf(db, push.agent, push.threadId), push.url, push.branch);
    },

    async remoteServersOf(from: Db, agent: Agent): Promise<GatewayServices["remoteServers"]> {
      const stored = await secrets.readAll(from, "mcp", agent.name);
      const remote = agent.otherMcps.filter((server) => "url" in server);
      return Object.fromEntries(
        remote.map(({ name, url, scope, audience }) => {
          const headers: Record<string, string> = JSON.parse(readable(stored.get(name)) ?? "{}");
          const grant = scope && !hasAuthorization(headers) ? { scope, audience } : undefined;
          const { definitionId } = agent;
          const bearer = bearerOf({ definitionId, agent: agent.name, name, url, grant, hasToken: stored.has(name) });
          return [name, { url, headers, bearer }];
        }),
      );
    },
  };

  return {
    ...credentials,

    /** Throws if an agent has been renamed away from this name. It would keep its old value, and the next get the new. */
    async refuseFormerName(kind: SecretKey["kind"], name: string): Promise<void> {
      const rename = describeRename(await renameOf(db, name));
      if (!rename) return;
      const inUse = [OPERATOR, ...(await listAgents(db)).map(({ credentialRef }) => credentialRef)];
      if (kind === "credential" && inUse.includes(name)) return;
      throw new TandemError(
        "unknown_agent",
        `Nothing was stored, since no agent is named ${name} any more. ${rename} For a new ${name}, add the agent first.`,
      );
    },

    /**
     * The secrets that the owner has to enter again. Tandem makes a new one for a vault's webhooks by itself, and a
     * sign-in to an MCP server shows as lapsed.
     */
    unreadable: async () =>
      (await secrets.unreadable(db)).filter(
        ({ key: { kind, name } }) => kind !== "mcp-sign-in" && !(kind === "vault" && name.endsWith("/webhook")),
      ),

    /** A secret that the agent would be given and that cannot be read, if there is one. */
    async unreadableOf(from: Db, agent: Agent): Promise<UnreadableSecret | undefined> {
      if (!secrets.hadUnreadable) return undefined;
      try {
        for (const read of [credentials.of, credentials.variablesOf, credentials.remoteServersOf])
          await read(from, agent);
        return undefined;
      } catch (error) {
        if (error instanceof UnreadableSecret) return error;
        throw error;
      }
    },
  };
}

const hasAuthorization = (headers: object) => Object.keys(headers).some((name) => /^authorization$/i.test(name));

function complete({ token, kind, url }: CredentialInput, modelUrl: string): Credential {
  return {
    kind: kind ?? (token.startsWith("sk-ant-oat") ? "oauth-token" : "api-key"),
    secret: token,
    url: (url ?? modelUrl).replace(/(\/v1)?\/*$/, ""),
  };
}
