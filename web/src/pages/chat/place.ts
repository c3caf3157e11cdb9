import { useApi } from "../../api/hooks.ts";
import { useBotTransport } from "../agents/queries.ts";

/** Stands in the address for a thread that its first message is yet to open. */
export const NEW_THREAD = "new";

export const CHANNELS = "/api/channels";

export function useChannels() {
  return useApi(CHANNELS);
}

export type Place = ReturnType<typeof usePlace>;

/** Where the reader is: in one thread of a channel, in a new one, or among all the channel's messages. */
export function usePlace(channel: string, chosen: string | undefined) {
  const isNew = chosen === NEW_THREAD;
  const threadId = isNew ? undefined : chosen;
  const channels = useChannels().data?.channels;
  const listed = channels?.find(({ name }) => name === channel);
  const def = useApi("/api/agent-defs").data?.defs.find(({ name }) => name === listed?.agent);
  const recent = useApi("/api/threads", { query: { channel, limit: 2 } }).data?.threads ?? [];
  const named = useApi("/api/threads/{id}", { path: { id: threadId ?? "" }, enabled: threadId !== undefined });
  const isBot = useBotTransport(listed?.transport) !== undefined;
  const opensThreads = def?.mode === "multi-threaded";
  const hasThreads = opensThreads || recent.length > 1;
  return {
    ...{ channel, threadId, isNew, opensThreads, hasThreads },
    /** Undefined until it is known. A removed channel can still be read. */
    exists: channels && listed !== undefined,
    agent: listed?.agent ?? channel,
    thread: threadId ? named.data?.thread : hasThreads ? undefined : recent[0],
    /** A bot's only chat is shown as the channel itself, and what is typed there belongs in it. */
    writesTo: threadId ?? (isBot && !hasThreads ? recent[0]?.id : undefined),
    error: named.error,
  };
}
