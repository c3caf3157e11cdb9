import type { Authoring } from "../../agents/authoring.ts";
import type { Definitions } from "../../agents/definitions.ts";
import type { SpecContext } from "../../agents/spec.ts";
import type { Channels } from "../../channels/admin.ts";
import { TandemError } from "../../core/errors.ts";
import type { OriginalImportOptions } from "../../core/ports/parachute.ts";
import { emptyReport, type Outcome, type Waiting } from "../../core/ports/transfer.ts";
import type { Credentials } from "../../credentials/credentials.ts";
import type { Jobs } from "../../schedules/jobs.ts";
import type { VaultRegistry } from "../../vault/registry.ts";
import type { ImportRules } from "../../vault/transfer/import-rules.ts";
import type { OldState } from "./state.ts";
import type { ThreadImporter } from "./threads.ts";

export interface OriginalImportDeps {
  authoring: Authoring;
  channels: Channels;
  credentials: Credentials;
  definitions: Definitions;
  jobs: Jobs;
  specContext: SpecContext;
  threads: ThreadImporter;
  importRules: ImportRules;
  vaults: VaultRegistry;
  /** Whom a Telegram bot's `access.json` lets in. Nothing if there is no such file. */
  readRules(file: string): Promise<{ policy?: string; people: { id: string }[] } | undefined>;
  privateWorkspace(definitionId: string): string;
  /** What earlier imports have brought. */
  imported: { has(what: string): Promise<boolean>; add(what: string): Promise<void> };
  /** The daemon's own, which go before those in `.env`. */
  variables: Record<string, string | undefined>;
  /** The server of a vault for which neither its entry nor a variable names one. */
  usualVaultUrl: string;
}

interface Item {
  /** Names it to the owner, and in the record of what has been imported. */
  what: string;
  /** Tandem has one of its own in that place. */
  exists: boolean;
  /** Does all that can be done without writing, and so runs in a dry run too. Says what is worth saying. */
  prepare(): Promise<string> | string;
  write(): Promise<unknown>;
}

export type ImportRun = ReturnType<typeof createImportRun>;

/** One run of the import: what it works with, and what it has to report. */
export function createImportRun(
  deps: OriginalImportDeps,
  old: OldState,
  { dryRun, overwrite, onRemark }: OriginalImportOptions,
) {
  const report = emptyReport();
  /** What the owner has to confirm. */
  const waiting: Waiting[] = [];

  function remark(what: string, outcome: Outcome, detail: string): Outcome {
    report.counts[outcome]++;
    report.remarks.push({ what, outcome, detail });
    onRemark?.({ what, outcome, detail }, { ...report.counts });
    return outcome;
  }

  /** Reports a refusal, and gives nothing in place of the result. */
  async function attempt<Result>(what: string, work: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await work();
    } catch (error) {
      // An error with a `syscall` is about one of the old files, and names it.
      if (!(error instanceof TandemError || (error instanceof Error && "syscall" in error))) throw error;
      remark(what, "failed", error.message);
      return undefined;
    }
  }

  /** Each thing comes once, so a second import undoes nothing that the owner has changed or removed since the first. */
  async function importItem({ what, exists, prepare, write }: Item): Promise<Outcome> {
    if (!overwrite && (await deps.imported.has(what)))
      return remark(what, "unchanged", "An earlier import brought it.");
    if (!overwrite && exists) return remark(what, "kept", "Tandem has its own, which stays unless you overwrite.");
    const outcome = await attempt(what, async () => {
      const detail = await prepare();
      if (!dryRun) await write().then(() => deps.imported.add(what));
      return remark(what, exists ? "replaced" : "added", detail);
    });
    return outcome ?? "failed";
  }

  for (const { what, outcome, detail } of old.problems) remark(what, outcome, detail);
  const variable = (name: string) => deps.variables[name] ?? (old.variables[name]?.trim() || undefined);
  return { ...deps, old, dryRun, report, waiting, variable, remark, attempt, importItem };
}
