import type { Confirmed, ImportOptions } from "../../core/ports/transfer.ts";
import type { ExportScope } from "./export.ts";
import type { ImportDeps } from "./import.ts";

export type Transfer = ReturnType<typeof createTransfer>;

/** Exports and imports the embedded vault. The code for either is loaded when it is first needed. */
export function createTransfer(deps: ImportDeps) {
  const { vault, importRules } = deps;
  return {
    /** The vault as a compressed tar archive of one folder. */
    async exportArchive(scope: ExportScope) {
      const { exportArchive } = await import("./export.ts");
      return {
        notes: (await vault.count({ audiences: scope.audiences })).notes,
        archive: exportArchive(vault, importRules, scope),
      };
    },

    /** Reads a whole tar archive before it first reports, and only then writes. */
    async *importArchive(archive: AsyncIterable<Uint8Array>, options: ImportOptions) {
      yield* (await import("./import.ts")).importArchive(deps, archive, options);
    },

    /** The files that no note has attached, which an import can bring. */
    looseFiles: vault.records.files.loose,
    removeLooseFile: vault.records.files.removeLoose,

    /** Grants what an import has left waiting. Throws `conflict` at the first that has changed since. */
    async confirm(confirmed: Confirmed[]) {
      for (const one of confirmed) await importRules.confirm(one);
      await deps.caughtUp();
    },
  };
}
