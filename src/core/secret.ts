import { hash, timingSafeEqual } from "node:crypto";
import { z } from "zod";
import { TandemError } from "./errors.ts";

const Kind = z.enum(["credential", "env", "mcp", "mcp-sign-in", "vault", "channel", "speech"]);

/** Where a secret is filed. `scope` is an agent's name, or empty for all agents. */
export interface SecretKey {
  kind: z.infer<typeof Kind>;
  scope: string;
  name: string;
}

/** Where the same secret is filed for an agent of another name. */
export const keyUnder = (key: SecretKey, agent: string): SecretKey =>
  key.kind === "credential" ? { ...key, name: agent } : { ...key, scope: agent };

/** The agent's name in a key. A credential is an agent's by having its name. */
export const agentIn = ({ kind, scope, name }: SecretKey) => (kind === "credential" ? name : scope);

export const ListedSecret = z.object({
  kind: Kind,
  name: z.string(),
  agent: z.string().optional().describe("For a secret of one agent."),
  label: z.string().describe("What it is, as the start of a sentence."),
  problem: z.string(),
  fix: z.string(),
});

/** A secret that the owner has to enter again. */
export type ListedSecret = z.infer<typeof ListedSecret>;

/** A stored secret that the present key does not open, as after restoring a backup that did not hold the key. */
export class UnreadableSecret extends TandemError {
  readonly key: SecretKey;
  readonly listed: ListedSecret;

  constructor(key: SecretKey) {
    const [what, command] = wordsFor(key);
    const problem = `${what} cannot be read, because the key that encrypted it is missing.`;
    const fix = `Bring back the former secret.key or TANDEM_SECRET_KEY, or enter it again: \`tandem ${command}\`.`;
    super("secret_unreadable", `${problem} ${fix}`);
    this.key = key;
    this.listed = { kind: key.kind, name: key.name, agent: key.scope || undefined, label: what, problem, fix };
  }
}

/** Throws for a secret that cannot be read, so that nothing goes on as if there were none. */
export function readable<Value>(stored: Value | UnreadableSecret): Value {
  if (stored instanceof UnreadableSecret) throw stored;
  return stored;
}

function wordsFor({ kind, scope: agent, name }: SecretKey): [what: string, command: string] {
  switch (kind) {
    case "credential":
      return [`The model credential ${name}`, `login --name ${name}`];
    case "env":
      return [`The variable ${name}${agent && ` of ${agent}`}`, `secret set ${name}${agent && ` --agent ${agent}`}`];
    case "mcp":
      return [`${agent}'s token for the MCP server ${name}`, `secret set-mcp ${agent} ${name}`];
    case "mcp-sign-in":
      return [`${agent}'s sign-in to the MCP server ${name}`, `mcp login ${agent} ${name}`];
    case "vault":
      return [`The token of the vault ${name}`, `vault token ${name}`];
    case "channel":
      return [`The token of the channel ${name}`, `channel add ${name}`];
    case "speech":
      return ["The speech server", "speech set URL"];
  }
}

/** Compares digests, so that the time taken tells neither a secret's content nor its length. */
export const isSameSecret = (one: string, other: string) =>
  timingSafeEqual(hash("sha256", one, "buffer"), hash("sha256", other, "buffer"));

/** The scope of a secret that names no agent. */
export const EVERY_AGENT = "";

/** The credential of every agent that has none of its own. */
export const OPERATOR = "operator";
