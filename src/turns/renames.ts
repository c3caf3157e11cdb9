import { findAgentById } from "../agents/roster.ts";
import { type Inbound, selectInbound } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import type { Db } from "../db/database.ts";

/**
 * Gives a running turn the names that agents have now. Its tools, its live answer and its requests all hold these
 * objects, so they are changed in place. An old name may be another agent's by now.
 */
export async function refreshNames(db: Db, agent: Agent, messages: Inbound[]): Promise<void> {
  const now = await findAgentById(db, agent.definitionId);
  if (now) Object.assign(agent, { name: now.name, delegates: now.delegates, channels: now.channels });
  for (const message of messages) {
    const names = selectInbound(db)
      .clearSelect()
      .select(["channel", "answer_channel", "notice_channel", "callback_json"]);
    Object.assign(message, await names.where("id", "=", message.id).executeTakeFirst());
  }
}
