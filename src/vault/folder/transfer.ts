import type { Transfer } from "../../core/ports/transfer.ts";
import type { ImportDeps } from "./import.ts";

/** Exports and imports the embedded vault. The code for either is loaded when it is first needed. */
export function createTransfer(deps: ImportDeps): Transfer {
  const { vault, importRules } = deps;
  return {
    async exportArchive() {
      const { exportArchive } = await import("./export.ts");
      return { notes: (await vault.count()).notes, archive: exportArchive(vault, importRules) };
    },

    async *importArchive(archive, options) {
      yield* (await import("./import.ts")).importArchive(deps, archive, options);
    },

    async confirm(confirmed) {
      for (const one of confirmed) await importRules.confirm(one);
      await deps.caughtUp();
    },
  };
}
