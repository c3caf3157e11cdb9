import { z } from "zod";
import type { Finding } from "../finding.ts";
import type { ImportOptions, ImportReport, Remark } from "./transfer.ts";

/** The state of Parachute Agent on this machine. */
export const Original = z.object({ folder: z.string(), importedAt: z.string().optional() });
export type Original = z.infer<typeof Original>;

export interface OriginalImportOptions extends ImportOptions {
  /** Told of each thing as it is dealt with. */
  onRemark?(remark: Remark, counts: ImportReport["counts"]): void;
}

/** Tandem's place in a Parachute install. */
export interface Parachute {
  /** Lists the daemon with the hub, if one is installed. */
  register(port: number): Promise<void>;
  /** How that went, and whether there is something to take over. */
  findings(): Promise<Finding[]>;
  /** The hub's vaults, `default` first. Nothing without a Parachute install. */
  vaults(): Promise<{ vault: string; url?: string }[] | undefined>;
  original(): Promise<Original | undefined>;
  /** Imports Parachute Agent's state, from where it is found unless `from` names a folder. */
  importOriginal(options: OriginalImportOptions & { from?: string }): Promise<ImportReport & { folder: string }>;
}
