import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { Message } from "../../../../src/core/message.ts";
import type { ListedMessage } from "../../../../src/http/api/shapes.ts";
import { ApiError, api } from "../../api/client.ts";
import type { Place } from "./place.ts";

const MESSAGES = "/api/channels/{channel}/messages";
/** The most messages on the page at once, however long the thread. */
const LIMIT = 100;
const NONE: ListedMessage[] = [];

const isOpen = ({ state }: Message) => state === "queued" || state === "held" || state === "running";

export type History = ReturnType<typeof useHistory>;

/** A stretch of the transcript: the latest messages, or those around one. Paging moves the stretch. */
export function useHistory({ channel, threadId, isNew, isMain }: Place, sought: string | undefined) {
  const [around, moveTo] = useState(sought);

  function stretchAround(around: string | undefined) {
    const input = {
      path: { channel },
      query: { threadId, around, limit: LIMIT, main: isMain && !sought ? "true" : undefined },
    };
    return {
      queryKey: [MESSAGES, input],
      enabled: !isNew,
      gcTime: around ? 0 : 60_000,
      queryFn: () => api("GET", MESSAGES, input),
    };
  }

  // A connection can die without a word, so the live stream is not the only cue to read again.
  const latest = useQuery({
    ...stretchAround(undefined),
    refetchInterval: ({ state }) => (state.data?.messages.some(isOpen) ? 5000 : 30_000),
  });
  const shown = useQuery({ ...stretchAround(around), placeholderData: keepPreviousData });
  const stretch = isNew ? undefined : (shown.data ?? (shown.isError ? latest.data : undefined));
  const isGone = latest.isSuccess && shown.error instanceof ApiError && shown.error.code === "invalid_request";
  return {
    moveTo,
    messages: stretch?.messages ?? NONE,
    hasEarlier: stretch?.hasEarlier ?? false,
    hasLater: stretch?.hasLater ?? false,
    isLoading: shown.isLoading,
    isMoving: shown.isPlaceholderData,
    error: isNew ? null : isGone ? new Error("That message is no longer here.") : shown.error,
    /** What waits or runs, wherever the reader has scrolled to. */
    open: isNew ? NONE : (latest.data?.messages.filter(isOpen) ?? NONE),
  };
}
