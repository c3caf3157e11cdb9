import { sql } from "kysely";
import type { Db } from "../../database.ts";
import { index } from "../columns.ts";

/**
 * Has each message name the agent whose conversation it is. A thread may have had another agent before its last
 * reset, so a message from then is an agent's only if that agent paid for it, or for the message that it answers.
 * An attached session may have answered in a thread that still names the agent before.
 */
export async function addMessageAgents(db: Db): Promise<void> {
  await db.schema.alterTable("messages").addColumn("definition_id", "text").execute();
  await sql`update messages set definition_id = coalesce(
    (select definition_id from spend
      where message_id = case when direction = 'outbound' then in_reply_to else messages.id end
      order by spend.id desc limit 1),
    (select definition_id from threads where threads.id = thread_id and seq > recall_after
      and not exists (select 1 from offers where offers.message_id in (messages.id, in_reply_to))))`.execute(db);
  await index(db, "messages", "definition_id", "audience", "vault", "channel").execute();
}
