import { messageOf, TandemError } from "../core/errors.ts";
import { createKeyedQueue } from "../core/keyed-queue.ts";
import type { Exclusively } from "../core/ports/cluster.ts";
import type { Bearer, BearerToken } from "../core/ports/gateway.ts";
import type { HubGrant, Minter } from "../core/ports/hub.ts";
import type { McpAccess } from "../credentials/credentials.ts";
import type { SignIn, SignInStore, Stored, Tokens } from "./sign-in-store.ts";

/** A token is renewed this long before its end, or at half time if that is later. */
const MARGIN_MS = 60_000;

/** If a server refuses even new tokens, they are renewed at most once in this time. */
const REFUSED_PAUSE_MS = 60_000;

export function isDue({ issuedAt, expiresAt }: Tokens, now: number): boolean {
  return expiresAt !== undefined && now >= expiresAt - Math.min(MARGIN_MS, (expiresAt - issuedAt) / 2);
}

const hasExpired = ({ expiresAt = Number.POSITIVE_INFINITY }: Tokens) => Date.now() >= expiresAt;

/** The sign-in that is for this address. One that was made for another must not be sent here. */
export const signInFor = ({ signIn }: Stored, url: string | undefined) => (signIn?.url === url ? signIn : undefined);

/** Why the owner has to sign in again, if so. */
export function problemOf(stored: Stored, url: string): string | undefined {
  if (stored.isUnreadable) return "The key that encrypted the sign-in is missing.";
  const signIn = signInFor(stored, url);
  if (!signIn) return stored.signIn && "The server's address has changed since the sign-in.";
  if (!signIn.tokens || (!signIn.tokens.refresh && hasExpired(signIn.tokens))) return "The sign-in has lapsed.";
  if (signIn.isRefused) return "The server no longer accepts the sign-in.";
  return signIn.missingScope && "The server asks for more permissions than the sign-in has.";
}

/** The scope that a refusal asks for, if its reason is that the token has too little (RFC 6750). */
export function scopeAskedIn(challenge = ""): string | undefined {
  if (!/\berror="?insufficient_scope\b/.test(challenge)) return undefined;
  const [, quoted, bare] =
    /(?:^|[\s,])scope=(?:"([\x20\x21\x23-\x7e]{1,2000})"|([^\s,"]{1,2000}))/.exec(challenge) ?? [];
  return quoted ?? bare;
}

export type TokenKeeper = ReturnType<typeof createTokenKeeper>;

/** Gives gateways the bearer token for each call: that of the owner's sign-in, kept fresh, or else one from a hub. */
export function createTokenKeeper(deps: { store: SignInStore; exclusively: Exclusively; minter?: Minter }) {
  const { store, exclusively, minter } = deps;
  const renewals = createKeyedQueue();

  /** Changes a sign-in, unless the owner has ended or replaced it meanwhile. */
  const amend = (access: McpAccess, { signedInAt }: SignIn, changes: Partial<SignIn>) =>
    store.update(access, ({ signIn, attempt }) =>
      signIn?.signedInAt === signedInAt ? { attempt, signIn: { ...signIn, ...changes } } : undefined,
    );

  /**
   * Replaces the token `stale`, and gives the sign-in as it is then. A refresh token is good for one use, and issuers
   * end the sign-in at a second. So this runs once at a time in a cluster, and to its end though its caller has gone.
   */
  function renew(access: McpAccess, stale: string): Promise<SignIn | undefined> {
    const lock = `mcp-sign-in:${access.definitionId}:${access.name}`;
    const read = async () => signInFor(await store.read(access), access.url);
    async function renewOnce() {
      const signIn = await read();
      if (signIn?.tokens?.access !== stale || !signIn.tokens.refresh) return signIn;
      const { refresh } = await import("./oauth.ts");
      await amend(access, signIn, { tokens: await refresh(signIn, signIn.tokens.refresh) });
      return read();
    }
    return renewals
      .inOrder(lock, () => exclusively(lock, renewOnce))
      .catch((error) => {
        throw new TandemError("mcp_failed", `needs a new token, which cannot be had just now. ${messageOf(error)}`);
      });
  }

  function tokenOf(access: McpAccess, signIn: SignIn | undefined): BearerToken {
    const tokens = signIn?.tokens;
    if (!tokens || hasExpired(tokens))
      throw new TandemError("mcp_failed", `needs a new sign-in, since the last has lapsed. ${howToSignIn(access)}`);
    return {
      value: tokens.access,
      isSignIn: true,
      async renew() {
        if (signIn.isRefused && Date.now() - tokens.issuedAt < REFUSED_PAUSE_MS) return undefined;
        const renewed = tokenOf(access, await renew(access, tokens.access));
        return renewed.value === tokens.access ? undefined : renewed;
      },
      async onAnswer(status, challenge) {
        const had = signIn.scope?.split(" ") ?? [];
        const asked = scopeAskedIn(challenge);
        // An owner who has chosen the scope means the rest to be refused.
        const isMissing = !signIn.isOwnScope && asked?.split(" ").some((scope) => !had.includes(scope));
        if (isMissing && asked !== signIn.missingScope) await amend(access, signIn, { missingScope: asked });
        if (status === 401 && !asked && !signIn.isRefused) await amend(access, signIn, { isRefused: true });
        if (status < 300 && signIn.isRefused) await amend(access, signIn, { isRefused: false });
      },
    };
  }

  async function freshToken(access: McpAccess, signIn: SignIn): Promise<BearerToken> {
    const { tokens } = signIn;
    if (!tokens?.refresh || !isDue(tokens, Date.now())) return tokenOf(access, signIn);
    const orAsItIs = (error: unknown) => (hasExpired(tokens) ? Promise.reject(error) : signIn);
    return tokenOf(access, await renew(access, tokens.access).catch(orAsItIs));
  }

  async function mint(from: Minter, grant: HubGrant): Promise<BearerToken> {
    const value = await from.token(grant).catch((error) => {
      throw new TandemError("mcp_failed", `needs a token from the hub. ${messageOf(error)}`);
    });
    return {
      value,
      renew() {
        from.discard(value);
        return mint(from, grant);
      },
    };
  }

  return {
    hasHub: minter !== undefined,
    /** Waits for the renewals under way, whose tokens would otherwise be lost. */
    drained: renewals.drained,

    /** Reads the stored sign-in for each call, so signing in or out takes effect at once in a running process. */
    bearerOf: (access: McpAccess): Bearer => ({
      async token() {
        const signIn = signInFor(await store.read(access), access.url);
        if (signIn) return freshToken(access, signIn);
        return minter && access.grant ? mint(minter, access.grant) : undefined;
      },
      explain(status, challenge, token) {
        const { agent, name, hasToken } = access;
        if (token?.isSignIn && scopeAskedIn(challenge))
          return `asks for more permissions than the sign-in has. ${howToSignIn(access)}`;
        if (token?.isSignIn)
          return status === 401
            ? `no longer accepts the sign-in. ${howToSignIn(access)}`
            : "does not allow this to the account that is signed in (403).";
        if (token) return `refused the hub's token (${status}). Check its scope and audience.`;
        if (!hasToken) return `needs a sign-in or a token (${status}). ${howToSignIn(access)}`;
        return `refused its stored token (${status}). An owner can replace it on the agent's page, or with \`tandem secret set-mcp ${agent} ${name}\`.`;
      },
    }),
  };
}

const howToSignIn = ({ agent, name }: { agent: string; name: string }) =>
  `An owner can sign in on the agent's page, or with \`tandem mcp login ${agent} ${name}\`.`;
