import type { ChannelState, Transport } from "../core/ports/channel.ts";

/** The id of the person or the group that a chat is with. */
export const partyOf = (chat: string) => chat.split(":")[0] ?? "";

export const isGroupId = ({ groupPrefix }: Pick<Transport, "groupPrefix">, id: string) =>
  groupPrefix !== undefined && id.startsWith(groupPrefix);

/** A group can get a new id. What waits for the old one goes by the new. */
export async function currentChat(state: ChannelState, chat: string): Promise<string> {
  const party = partyOf(chat);
  return `${(await state.get(`moved:${party}`)) ?? party}${chat.slice(party.length)}`;
}
