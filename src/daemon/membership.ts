import { only } from "../core/audience.ts";
import { createPeopleAdmin } from "../membership/admin.ts";
import { createChatAccess } from "../membership/chat-access.ts";
import { createRemoval } from "../membership/removal.ts";
import type { Transfer } from "../vault/transfer/transfer.ts";

type MembershipDeps = Omit<Parameters<typeof createRemoval>[0], "archive"> &
  Omit<Parameters<typeof createPeopleAdmin>[0], "removal"> & { transfer: Transfer };

/** Wires the adding and removing of people, which touches most other parts. */
export function wireMembership(deps: MembershipDeps) {
  const removal = createRemoval({
    ...deps,
    async archive(audience, folders) {
      const { folderEntries } = await import("../operations/backup.ts");
      async function* beside() {
        for (const { name, path } of folders) yield* folderEntries(path, `tandem-files/${name}`);
      }
      return (await deps.transfer.exportArchive({ audiences: only(audience), beside: beside() })).archive;
    },
  });
  return { removal, people: createPeopleAdmin({ ...deps, removal }), chatAccess: createChatAccess(deps) };
}
