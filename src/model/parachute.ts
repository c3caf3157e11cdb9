import type { Finding } from "./finding.ts";

/** Tandem's place in a Parachute install. */
export interface Parachute {
  /** Lists the daemon with the hub, if one is installed. */
  register(port: number): Promise<void>;
  /** How that went. */
  findings(): Promise<Finding[]>;
  /** The hub's vaults, `default` first. Nothing without a Parachute install. */
  vaults(): Promise<{ vault: string; url?: string }[] | undefined>;
}
