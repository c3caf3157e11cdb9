import type { Principal } from "../principal.ts";

/** Ties something that stays open to the token, sign-in or client that opened it, until this is disposed of. */
export interface Lease extends Disposable {
  /** Aborts, with an `unauthorized` error, once that is revoked or has expired. */
  revoked: AbortSignal;
  /** Aborts then too, and also when it cannot be checked. A connection ends with this one, since it can come back. */
  signal: AbortSignal;
  /** Checks now, without waiting for the next round. */
  check(): Promise<void>;
}

/** What principals hold in the database. It outlives their connections, and the daemon. */
export interface Holdings {
  /** The ids of the principals that hold something. */
  holders(): Promise<string[]>;
  release(principalId: string): Promise<void>;
}

export interface Revocations {
  isValid(principalId: string): Promise<boolean>;
  /** Nothing for a principal without an id, which cannot be revoked. */
  lease(principal: Pick<Principal, "id" | "expiresAt">): Lease | undefined;
}
