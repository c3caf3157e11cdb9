import type { Principal } from "../principal.ts";

/** Where a Parachute hub is. Finding one says nothing of whether it is running. */
export interface Hub {
  /** The address that people and their clients use, without a closing slash. */
  origin: string;
  /** Every address that it answers on, `origin` first. Any of them may be a token's issuer. */
  origins: string[];
  /** The address for the daemon's own calls: on loopback, if the hub is known to have one there. */
  url: string;
  /** The folder of `services.json` and `operator.token`. */
  home: string;
  /** One of those two files exists. */
  isInstalled: boolean;
  /** Tells of a file that was passed over in finding it. */
  problem?: string;
}

/** The hub as an issuer of tokens for Tandem. */
export interface HubIssuer extends Pick<Hub, "origin" | "origins"> {
  /** Whoever holds this token, if the hub issued it for Tandem and has not revoked it. */
  verify(token: string): Promise<Principal | undefined>;
  /** Whether the token with this principal's id is still good. Asking keeps the list of revocations fresh. */
  isValid(principalId: string): boolean;
  /** As `isValid`, but a token that has only expired is not revoked. */
  isRevoked(principalId: string): boolean;
  /** Waits for the list of revocations, unless a recent one is at hand or the hub is down. */
  loadRevocations(): Promise<void>;
  /** Whether an MCP client can get a token for a channel from it. */
  signsInClients(): Promise<boolean>;
  /** Its OAuth metadata (RFC 8414). */
  metadata(): Promise<{ issuer: string }>;
}

/** What a token from the hub is for. */
export interface HubGrant {
  /** Separated by spaces, as in `vault:notes:write`. */
  scope: string;
  /** The hub derives it from the scope when absent. */
  audience?: string;
  /** Seconds. An hour when absent. */
  lifetime?: number;
}

/** Gets short-lived tokens from the hub. */
export interface Minter {
  /**
   * A token that is good now. Ask before each use: it is kept, and renewed well before it ends. Throws
   * `hub_unavailable` when the hub cannot be reached, and `hub_refused` when the owner has something to mend.
   */
  token(grant: HubGrant): Promise<string>;
  /** Drops a token that its server has refused, so that the next one is new. */
  discard(token: string): void;
}
