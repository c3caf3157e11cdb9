import { dispatch } from "../conversations/chats.ts";
import { noticesOfRequest } from "../conversations/notices.ts";
import type { Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";

/** Has the buttons taken off the chat message that asked about a request, once that no longer waits. */
export async function removeButtons(tx: Tx, lanes: Lanes, requestId: string): Promise<void> {
  const request = await tx.selectFrom("approvals").select("also_in").where("id", "=", requestId).executeTakeFirst();
  for (const { channel, extra_json } of await noticesOfRequest(tx, requestId)) {
    // A notice that has not been sent yet has no receipt, and will go without buttons.
    const { chat_id: chat, message_id: buttonsOf }: Record<string, string | undefined> = JSON.parse(extra_json);
    if (chat && buttonsOf) await dispatch(tx, lanes, request?.also_in ?? channel, { chat, buttonsOf });
  }
}
