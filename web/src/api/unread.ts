import { useApi } from "./hooks.ts";

export const UNREAD = "/api/unread";

/** The last unread message of each of the reader's threads. Undefined until that is known. */
export const useUnread = () => useApi(UNREAD, { refetchInterval: 10_000, staleTime: 2000 }).data?.unread;
