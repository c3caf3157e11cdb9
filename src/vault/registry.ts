import { TandemError } from "../model/errors.ts";
import type { Vault } from "../model/vault.ts";
import { placeOf, type Vaults } from "../model/vaults.ts";

/** The vaults that Tandem works with. */
export function createVaults({ embedded, settled }: { embedded: Vault; settled(): Promise<void> }): Vaults {
  return {
    get(name) {
      if (name === embedded.name) return embedded;
      throw new TandemError("unknown_vault", `There is no vault "${name}".`);
    },
    remark: (key, metadata) => embedded.annotate(placeOf(key).id, metadata),
    settled,
  };
}
