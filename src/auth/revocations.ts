import { hasCode, TandemError } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import type { HubIssuer } from "../core/ports/hub.ts";
import type { Holdings, Lease } from "../core/ports/revocation.ts";
import type { Principal } from "../core/principal.ts";
import type { Db } from "../db/database.ts";
import { recordRevoked } from "../db/revoked.ts";

const ROUND_MS = 500;

type OpenLease = { id: string; expiresAt?: string; revoked: AbortController; ended: AbortController };

function revoke({ revoked, ended }: OpenLease): void {
  const refusal = "Your sign-in or token is no longer valid. Sign in again, or get a new token.";
  revoked.abort(new TandemError("unauthorized", refusal));
  ended.abort(revoked.signal.reason);
}

/** Whether a token, a sign-in or a client's grant is still stored, and has neither expired nor been revoked at the hub. */
async function isLive(db: Db, id: string, hub?: HubIssuer): Promise<boolean> {
  const now = new Date().toISOString();
  const grant = db
    .selectFrom("oauth_records")
    .select("payload_json as json")
    .where((row) => row.and({ kind: "Grant", id }))
    .where("expires_at", ">", now);
  const token = db
    .selectFrom("tokens")
    .select("principal_json as json")
    .where("id", "=", id)
    .where("expires_at", ">", now);
  const row = await token.unionAll(grant).executeTakeFirst();
  if (!row) return false;
  const { hubTokenId }: Pick<Principal, "hubTokenId"> = JSON.parse(row.json);
  if (!hubTokenId || !hub?.isRevoked(hubTokenId)) return true;
  // The sign-in may outlast the token, and so the token's place on the hub's list.
  await recordRevoked(db, id);
  await db.deleteFrom("tokens").where("id", "=", id).execute();
  return false;
}

/**
 * Ends all that a revoked or expired principal has open. It asks the database in rounds, since a command or another
 * node revokes by deleting a row and tells nobody. While nothing is held, there are no rounds.
 */
export function createRevocations({ db, hub, log }: { db: Db; hub?: HubIssuer; log: Log }) {
  const leases = new Set<OpenLease>();
  let holdings: Holdings | undefined;
  let timer: NodeJS.Timeout | undefined;
  let isRoundWanted = false;

  const isValid = async (id: string) => (id.startsWith("hub:") ? (hub?.isValid(id) ?? true) : isLive(db, id, hub));
  const leasesOf = (id: string) => [...leases].filter((lease) => lease.id === id);

  async function end(id: string): Promise<void> {
    for (const lease of leasesOf(id)) revoke(lease);
    await holdings?.release(id);
  }

  async function check(id: string): Promise<void> {
    try {
      if (!(await isValid(id))) return await end(id);
      const now = new Date().toISOString();
      for (const lease of leasesOf(id)) if (lease.expiresAt && lease.expiresAt <= now) revoke(lease);
    } catch (error) {
      // A node that is cut off from the database would not learn of a revocation.
      for (const { ended } of leasesOf(id)) ended.abort(error);
    }
  }

  async function round(): Promise<void> {
    isRoundWanted = false;
    const stored = await holdings?.holders().catch((err) => {
      if (!hasCode(err, "database_unavailable")) log.warn({ err }, "claims could not be checked for revocation");
      isRoundWanted = true;
    });
    const ids = new Set([...[...leases].map(({ id }) => id), ...(stored ?? [])]);
    await Promise.all([...ids].map(check));
    timer = undefined;
    if (ids.size > 0 || isRoundWanted) wake();
  }

  function wake(): void {
    isRoundWanted = true;
    if (holdings) timer ??= setTimeout(round, ROUND_MS).unref();
  }

  return {
    isValid,
    /** Does at once what the next round would, for a principal that this process has just revoked. */
    end,
    /** Asks for a round. The claims that a lost node was watching are then watched here. */
    wake,

    lease({ id, expiresAt }: Pick<Principal, "id" | "expiresAt">): Lease | undefined {
      if (id === undefined) return undefined;
      const lease = { id, expiresAt, revoked: new AbortController(), ended: new AbortController() };
      leases.add(lease);
      wake();
      return {
        revoked: lease.revoked.signal,
        signal: lease.ended.signal,
        check: () => check(id),
        [Symbol.dispose]() {
          leases.delete(lease);
        },
      };
    },

    start(stored: Holdings): void {
      holdings = stored;
      wake();
    },

    stop(): void {
      holdings = undefined;
      clearTimeout(timer);
    },
  };
}
