import { splitByBytes } from "../core/pages.ts";
import { releaseBlobs } from "../db/blobs.ts";
import { dropCheckpoints } from "../db/checkpoints.ts";
import type { Tx } from "../db/database.ts";
import { bytesIn } from "../db/dialect.ts";

const AT_ONCE = { bytes: 4 * 2 ** 20, items: 200 };

/** Deletes a thread's rows and files. The database would cascade, but in one statement, however long that takes. */
export async function eraseThread(tx: Tx, id: string): Promise<void> {
  const messages = tx.selectFrom("messages").where("thread_id", "=", id);
  const files = await tx
    .selectFrom("files")
    .select("digest")
    .where("message_id", "in", messages.select("id"))
    .execute();
  const sizes = await messages.select(["seq", bytesIn("text_json", "parts_json")]).execute();
  for (const some of splitByBytes(sizes, ({ bytes }) => bytes, AT_ONCE))
    await tx
      .deleteFrom("messages")
      .where(
        "seq",
        "in",
        some.map(({ seq }) => seq),
      )
      .execute();
  await dropCheckpoints(tx, id);
  await tx.deleteFrom("threads").where("id", "=", id).execute();
  await releaseBlobs(tx, files);
}
