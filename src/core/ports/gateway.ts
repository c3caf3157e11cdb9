import type { HostSecret } from "../host-secret.ts";

/** A model credential, and the server that takes it. */
export interface Credential {
  kind: "api-key" | "oauth-token";
  secret: string;
  /** The base URL, without `/v1`. */
  url: string;
}

export interface TokenCounts {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  /** Those of `cacheWriteTokens` that are kept for an hour, and not five minutes. */
  cacheWrite1hTokens: number;
}

export const NO_TOKENS: Readonly<TokenCounts> = {
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  cacheWrite1hTokens: 0,
};
export const TOKEN_KINDS = Object.keys(NO_TOKENS) as (keyof TokenCounts)[];

/** All that the model has read, from the cache or not. */
export function promptTokens({ inputTokens, cacheReadTokens, cacheWriteTokens }: TokenCounts): number {
  return inputTokens + cacheReadTokens + cacheWriteTokens;
}

/** One run of a model. A call has several when the server searches, compacts or asks an advisor on the way. */
export interface Iteration extends TokenCounts {
  /** The model that ran in place of the call's own. */
  advisor?: string;
}

/** All that a call's cost depends on. The counts include those of its iterations. */
export interface TokenUsage extends TokenCounts {
  /** As far as the server has listed them. */
  iterations: Iteration[];
  webSearches: number;
  fast: boolean;
  /** Whether inference was kept within the United States. */
  usOnly: boolean;
}

/** A request for the model that a sandbox has made, before it is sent. */
export interface ModelCall {
  model: string;
  /** Its `max_tokens`; 0 for a call that generates nothing. */
  maxTokens: number;
  requestBytes: number;
  /** Whether it asks for fast mode. */
  fast: boolean;
  /** Whether it asks for anything to be cached for an hour. */
  cachesForAnHour: boolean;
  maxWebSearches: number;
}

/** How a model call ended. */
export interface ModelReceipt {
  /** Absent when no answer began: the server could not be reached, or the caller left first. */
  status?: number;
  /** When the server said to come back, in epoch milliseconds. */
  retryAt?: number;
  /** The server's own words for an error. */
  error?: string;
  /** Which of a subscription's limits binds, such as `seven_day_opus`. */
  limit?: string;
  /** What the server reported. For an answer that was cut off, an estimate from what had arrived. */
  usage?: TokenUsage;
}

export type Admission =
  | { refused: string }
  | {
      credential: Credential;
      /** Called exactly once, however the call ends, and awaited before the caller sees the end of the answer. */
      book(receipt: ModelReceipt): Promise<void>;
    };

/** A token for one call to a remote MCP server. */
export interface BearerToken {
  value: string;
  isSignIn?: boolean;
  /** Gives another, since the server has refused this one. Undefined if there is none. */
  renew(): Promise<BearerToken | undefined>;
  /** Told how the call has ended. `challenge` is the answer's `WWW-Authenticate`. */
  onAnswer?(status: number, challenge?: string): Promise<void>;
}

/** Its errors and explanations finish a sentence that starts with the server's name. The agent may read them. */
export interface Bearer {
  /** Undefined if the server has neither a sign-in nor a token from a hub. */
  token(): Promise<BearerToken | undefined>;
  /** Words a 401 or a 403, with its fix. */
  explain(status: number, challenge: string | undefined, token: BearerToken | undefined): string;
}

export interface ServerFault {
  cause: string;
  /** The caller has to connect again, and will not notice that by itself. */
  isSessionLost?: boolean;
}

export interface RemoteServer {
  url: string;
  /** Added to each request. */
  headers: Record<string, string>;
  /** Where to get a bearer token for each request. A process outlasts any one token. */
  bearer?: Bearer;
}

/** What the daemon offers one sandbox through its gateway. */
export interface GatewayServices {
  /** Decides on a model call. It may wait for other calls to be booked; `signal` aborts when the caller has gone. */
  admit(call: ModelCall, signal: AbortSignal): Promise<Admission>;
  /** MCP servers that the daemon itself runs, served at `/mcp/<name>`. */
  toolServers: Record<string, (request: Request) => Promise<Response>>;
  /** MCP servers elsewhere, relayed from `/mcp/<name>`. */
  remoteServers: Record<string, RemoteServer>;
  /** Called after each call to a remote server, with undefined if it went well. */
  onServerFault?(name: string, fault: ServerFault | undefined): void;
  /** The secrets that the sandbox has as placeholders, in the order in which git and npm choose among them. */
  hostSecrets?: HostSecret[];
  /** Told of each connection that was refused. `target` is what to list under `egress` to allow it. */
  onRefused(target: string, reason: string): void;
}
