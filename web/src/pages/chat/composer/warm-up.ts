import { useEffect, useRef } from "react";
import { api } from "../../../api/client.ts";
import type { Place } from "../place.ts";

const AT_MOST_EVERY_MS = 30_000;

/** Has the agent's process started when the chat opens, and again when a person who has been away begins to type. */
export function useWarmUp(place: Place, isDraftEmpty: boolean): void {
  const { channel, writesTo: threadId } = place;
  // Without a thread, a single-threaded agent would start the process of its main one.
  const isWorthIt = place.exists && (place.opensThreads || !place.isNew);
  const last = useRef({ chat: "", at: 0 });
  useEffect(() => {
    const chat = `${channel}/${threadId}`;
    const isFresh = chat === last.current.chat && (isDraftEmpty || Date.now() - last.current.at < AT_MOST_EVERY_MS);
    if (isFresh || !isWorthIt) return;
    last.current = { chat, at: Date.now() };
    // It only saves time, so a failure is nothing to show.
    api("POST", "/api/channels/{channel}/warm", { path: { channel }, body: { threadId } }).catch(() => {});
  }, [channel, threadId, isWorthIt, isDraftEmpty]);
}
