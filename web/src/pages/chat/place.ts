import { ApiError } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useMember } from "../../api/viewer.ts";

/** Stands in the address for a thread that its first message is yet to open. */
export const NEW_THREAD = "new";

export const CHANNELS = "/api/channels";

/** Every channel. A member's are in `useMember`, so for them this reads nothing. */
export function useChannels() {
  return useApi(CHANNELS, { enabled: !useMember() });
}

/** The channels that the reader can open. They are undefined until they are known. `hasFailed` does not wait for retries. */
export function useChatChannels(): { channels?: { name: string }[]; error: Error | null; hasFailed: boolean } {
  const { data, error, failureCount } = useChannels();
  return { channels: (useMember() ?? data)?.channels, error, hasFailed: error !== null || failureCount > 0 };
}

/** What the chat needs to know of a channel, which an owner and a member learn from different routes. */
function useChannelFacts(channel: string) {
  const member = useMember();
  const channels = useChannels().data?.channels;
  const listed = channels?.find(({ name }) => name === channel);
  const defs = useApi("/api/agent-defs", { enabled: !member }).data?.defs;
  const def = defs?.find(({ name }) => name === listed?.agent);
  const isBot = listed?.isBot ?? false;
  if (!member) {
    const exists = channels && listed !== undefined;
    return {
      agent: listed?.agent,
      exists,
      isBot,
      // Undefined until both lists have loaded.
      opensThreads: channels && defs && def?.mode === "multi-threaded",
      canWrite: true,
      canImport: def?.name === channel && def.backend === "programmatic",
      needsThread: false,
    };
  }
  const {
    agent,
    mode,
    canWrite = false,
    isBot: isTheirBot = false,
  } = member.channels.find(({ name }) => name === channel) ?? {};
  return {
    agent,
    canWrite,
    canImport: false,
    exists: canWrite || agent !== undefined,
    isBot: isTheirBot,
    opensThreads: canWrite && !isTheirBot && mode === "multi-threaded",
    needsThread: isTheirBot,
  };
}

export type Place = ReturnType<typeof usePlace>;

/** Where the reader is: in one thread of a channel, in a new one, or among all the channel's messages. */
export function usePlace(channel: string, chosen: string | undefined) {
  const isNew = chosen === NEW_THREAD;
  const threadId = isNew ? undefined : chosen;
  const { agent = channel, exists, isBot, opensThreads, canWrite, canImport, needsThread } = useChannelFacts(channel);
  // A single-threaded agent's own page is its main thread. A bot has a thread for each chat.
  const main = !opensThreads && !isBot && exists !== false ? "true" : undefined;
  const recent = useApi("/api/threads", { query: { channel, main, limit: 2 } }).data?.threads ?? [];
  const named = useApi("/api/threads/{id}", { path: { id: threadId ?? "" }, enabled: threadId !== undefined });
  const hasThreads = opensThreads || (!main && recent.length > 1);
  // A bot's only chat is shown as the channel itself, and what is typed there belongs in it.
  const writesTo = threadId ?? (isBot && !hasThreads ? recent[0]?.id : undefined);
  return {
    ...{ channel, agent, threadId, isNew, opensThreads, hasThreads, writesTo, canWrite, canImport },
    page: chosen,
    /** Whether it shows the channel without the threads beside its main one. */
    isMain: main !== undefined && chosen === undefined,
    /** Whether a message that is written here opens a thread. */
    opens: isNew || (opensThreads === true && !threadId),
    /** The same, or the agent's mode is not known yet: the page is still loading, or has no connection. */
    mayOpen: isNew || (opensThreads !== false && !threadId),
    canOpenThread: canWrite && !isBot && exists !== false,
    isDeleted: named.error instanceof ApiError && named.error.code === "not_found",
    /** Undefined until it is known. A removed channel can still be read. */
    exists,
    /** A member writes to a bot only in a chat that they have with it. */
    lacksThread: needsThread && writesTo === undefined,
    thread: threadId ? named.data?.thread : hasThreads || isNew ? undefined : recent[0],
    error: named.error,
  };
}
