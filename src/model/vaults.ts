import type { NoteChange, Vault } from "./vault.ts";

/** The name of the vault in Tandem's own database. */
export const EMBEDDED = "default";

/** Where a note is. */
export interface NotePlace {
  vault: string;
  id: string;
}

/**
 * What Tandem files a definition, a job or a message under. Whoever writes a note can choose its id, so two vaults'
 * notes must never share a key: one could take over what the owner granted to the other.
 */
export function noteKey(vault: string, id: string): string {
  return vault === EMBEDDED && !id.includes(":") ? id : `${vault}:${id}`;
}

export function placeOf(key: string): NotePlace {
  const colon = key.indexOf(":");
  return colon < 0 ? { vault: EMBEDDED, id: key } : { vault: key.slice(0, colon), id: key.slice(colon + 1) };
}

/** Takes in a change to a note of the named vault. Safe to repeat. */
export type ChangeReader = (change: NoteChange, vault: string) => Promise<void>;

/** The embedded vault and the remote ones. */
export interface Vaults {
  /** If there is no such vault, each use of the result throws `unknown_vault`. */
  get(name: string): Vault;
  /** Annotates the note with this key, without waiting for a vault that may be down. */
  remark(key: string, metadata: Record<string, unknown>): Promise<void>;
  /** Resolves once every note that Tandem has written to this vault has been taken in. */
  settled(name: string): Promise<void>;
}

const SEND_LANE = "send:vault:";

/** Each vault has a lane of its own for deliveries, so that one that is down delays no other. */
export const sendLane = (vault: string) => SEND_LANE + vault;
export const vaultOfSendLane = (lane: string) => lane.slice(SEND_LANE.length);
