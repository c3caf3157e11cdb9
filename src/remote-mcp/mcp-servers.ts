import { listAgents, requireAgent } from "../agents/roster.ts";
import { messageOf, TandemError } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import type { BegunSignIn, ListedMcpServer, McpTool, SignInOptions } from "../core/mcp-servers.ts";
import { isSameSecret } from "../core/secret.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Db } from "../db/database.ts";
import { listSecrets } from "../db/secrets.ts";
import { listPeople, mayUse } from "../people/people.ts";
import type { OwnAddresses } from "./client-metadata.ts";
import { type Attempt, KIND, type SignInStore, type Stored } from "./sign-in-store.ts";
import { problemOf, signInFor, type TokenKeeper } from "./tokens.ts";

interface McpServersDeps {
  db: Db;
  credentials: Credentials;
  store: SignInStore;
  tokens: TokenKeeper;
}

/** The owner who signs in, and the daemon's addresses as that owner reaches it. */
interface Requester {
  by: string;
  own: OwnAddresses;
}

export type McpServers = ReturnType<typeof createMcpServers>;

/** What the owner does with agents' remote MCP servers: list and test them, sign in and sign out. */
export function createMcpServers({ db, credentials, store, tokens }: McpServersDeps) {
  async function requireServer(agentName: string, name: string) {
    const agent = await requireAgent(db, agentName);
    const server = new Map(Object.entries(await credentials.remoteServersOf(db, agent))).get(name);
    if (server) return { agent, server, key: { definitionId: agent.definitionId, name } };
    throw new TandemError(
      "not_found",
      agent.otherMcps.some((other) => other.name === name)
        ? `${name} is a program that runs in the sandbox of ${agentName}. It needs no sign-in, and a turn says if it fails.`
        : `${agentName} has no MCP server named ${name}. Add it to the agent first. \`tandem mcp list\` shows those there are.`,
    );
  }

  async function list(): Promise<ListedMcpServer[]> {
    const [withToken, withSignIn] = [await listSecrets(db, "mcp"), await listSecrets(db, KIND)];
    const listed: ListedMcpServer[] = [];
    for (const { name: agent, otherMcps } of await listAgents(db)) {
      const remote = otherMcps.filter((server) => "url" in server);
      const tokenNames = withToken.flatMap(({ scope, name }) => (scope === agent ? name : []));
      const all = withSignIn.some(({ scope }) => scope === agent) ? await store.readUnder(agent) : undefined;
      for (const name of new Set([...remote.map((server) => server.name), ...tokenNames, ...(all?.keys() ?? [])])) {
        const { url, scope } = remote.find((server) => server.name === name) ?? {};
        const [stored, hasToken] = [all?.get(name) ?? {}, tokenNames.includes(name)];
        const [signIn, hasSignIn] = [signInFor(stored, url), Boolean(stored.signIn ?? stored.isUnreadable)];
        if (!url && !hasToken && !hasSignIn) continue;
        listed.push({
          ...{ agent, name, url, hasToken, hasSignIn },
          access: signIn ? "sign-in" : hasToken ? "token" : scope && tokens.hasHub ? "hub" : "none",
          signedInAt: signIn?.signedInAt,
          problem: url && problemOf(stored, url),
          attempt: stored.attempt && { error: errorOf(stored.attempt) },
        });
      }
    }
    return listed;
  }

  /** Marks the attempt that has this `state` as answered, so that a second answer finds none. */
  async function claim(state: string) {
    const isIt = ({ attempt }: Stored) => attempt && !attempt.isAnswered && isSameSecret(attempt.state, state);
    const withSignIn = new Set((await listSecrets(db, KIND)).map(({ scope }) => scope));
    for (const agent of (await listAgents(db)).filter(({ name }) => withSignIn.has(name))) {
      const [name] = [...(await store.readUnder(agent.name))].find(([, stored]) => isIt(stored)) ?? [];
      if (!name) continue;
      const key = { definitionId: agent.definitionId, name };
      const { attempt } =
        (await store.update(key, (stored) =>
          stored.attempt && isIt(stored) ? { ...stored, attempt: { ...stored.attempt, isAnswered: true } } : undefined,
        )) ?? {};
      if (attempt) return { agent: agent.name, key, attempt };
    }
    throw new TandemError(
      "not_found",
      "No sign-in waits for this answer. It is finished already, or a later one has taken its place.",
    );
  }

  return {
    list,

    async test(agent: string, name: string): Promise<McpTool[]> {
      const { server } = await requireServer(agent, name);
      return (await import("./list-tools.ts")).listTools(name, server);
    },

    /** A sign-in that is there stays in use until this one has succeeded. */
    async beginSignIn(
      agentName: string,
      name: string,
      options: SignInOptions,
      { own, by }: Requester,
    ): Promise<BegunSignIn> {
      const { agent, server, key } = await requireServer(agentName, name);
      const { begin } = await import("./oauth.ts");
      const { url, attempt } = await begin(server, options, own, (await store.read(key)).signIn).catch((error) => {
        throw failedSignIn(name, error);
      });
      await store.update(key, (stored) => ({ ...stored, attempt }));
      const others = (await listPeople(db)).filter((person) => person.id !== by && mayUse(person, agent));
      return { url, redirectUri: attempt.redirectUri, sharedWith: others.map((person) => person.name) };
    },

    /** Takes the query with which the browser has come back. Only the issuer and that browser know its `state`. */
    async finishSignIn(answer: URLSearchParams): Promise<{ agent: string; name: string }> {
      const { agent, key, attempt } = await claim(answer.get("state") ?? "");
      const { state, verifier: _, expiresAt: __, ...registration } = attempt;
      const conclude = (change: (stored: Stored) => Stored) =>
        store.update(key, (stored) => (stored.attempt?.state === state ? change(stored) : undefined));
      try {
        const tooLate = errorOf(attempt);
        if (tooLate) throw new TandemError("invalid_request", tooLate);
        const issued = await (await import("./oauth.ts")).finish(attempt, answer);
        const signIn = { ...registration, tokens: issued, signedInAt: new Date().toISOString() };
        if (await conclude(() => ({ signIn }))) return { agent, name: key.name };
        throw new TandemError("conflict", "It was ended or begun again meanwhile.");
      } catch (error) {
        const failure = failedSignIn(key.name, error);
        await conclude((stored) => ({ ...stored, attempt: { ...attempt, isAnswered: true, error: failure.message } }));
        throw failure;
      }
    },

    /** Forgets a sign-in, also of a server that the agent no longer has, and asks its issuer to end it. */
    async signOut(agentName: string, name: string): Promise<{ removed: boolean; revoked: boolean }> {
      const { definitionId } = await requireAgent(db, agentName);
      const { signIn, isUnreadable } = (await store.update({ definitionId, name }, () => ({}))) ?? {};
      const revoked = signIn?.tokens !== undefined && (await (await import("./oauth.ts")).revoke(signIn));
      return { removed: Boolean(signIn ?? isUnreadable), revoked };
    },

    async findings(): Promise<Finding[]> {
      return (await list()).flatMap(({ agent, name, problem: detail }) =>
        detail
          ? {
              check: `MCP server ${name} of ${agent}`,
              status: "warn",
              detail,
              fix: `Run \`tandem mcp login ${agent} ${name}\`.`,
            }
          : [],
      );
    },
  };
}

const errorOf = ({ error, expiresAt }: Attempt) =>
  error ?? (Date.now() > expiresAt ? "The browser did not come back in time. Begin again." : undefined);

function failedSignIn(name: string, error: unknown): TandemError {
  const code = error instanceof TandemError ? error.code : "mcp_failed";
  return new TandemError(code, `The sign-in to ${name} has failed. ${messageOf(error)}`);
}
