import { only } from "../core/audience.ts";
import { createPeopleAdmin } from "../membership/admin.ts";
import { createChatAccess } from "../membership/chat-access.ts";
import { createRemoval } from "../membership/removal.ts";
import { createWithdrawal } from "../membership/withdrawal.ts";
import { dropHistoryOf } from "../vault/history/edits.ts";
import type { Transfer } from "../vault/transfer/transfer.ts";

type MembershipDeps = Omit<Parameters<typeof createRemoval>[0], "archive" | "dropHistoryOf" | "withdrawal"> &
  Omit<Parameters<typeof createPeopleAdmin>[0], "withdrawal"> & { transfer: Transfer };

/** Wires the adding and removing of people, which touches most other parts. */
export function wireMembership(deps: MembershipDeps) {
  const withdrawal = createWithdrawal(deps);
  const removal = createRemoval({
    ...deps,
    withdrawal,
    dropHistoryOf: (audience) => dropHistoryOf(deps.db, audience),
    async archive(audience, folders) {
      const { folderEntries } = await import("../operations/backup.ts");
      const { historyEntries } = await import("../vault/transfer/history-export.ts");
      async function* beside() {
        yield* historyEntries(deps.db, audience);
        for (const { name, path } of folders) yield* folderEntries(path, `tandem-files/${name}`);
      }
      return (await deps.transfer.exportArchive({ audiences: only(audience), beside: beside() })).archive;
    },
  });
  return {
    removal,
    withdrawal,
    people: createPeopleAdmin({ ...deps, withdrawal }),
    chatAccess: createChatAccess(deps),
  };
}
