import { useQueryClient } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import type { Message } from "../../../../src/core/message.ts";
import { api } from "../../api/client.ts";
import { UNREAD, useUnread } from "../../api/unread.ts";
import type { Place } from "./place.ts";

/** After this long without a touch or a key, an open page is taken to have nobody in front of it. */
const AWAY_MS = 2 * 60_000;

function useIsLooking(): boolean {
  const [isLooking, setLooking] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const options = { signal: listening.signal, passive: true };
    let away: number | undefined;
    function note(isThere: boolean) {
      setLooking(isThere);
      clearTimeout(away);
      away = window.setTimeout(() => setLooking(false), AWAY_MS);
    }
    const look = () => note(!document.hidden && document.hasFocus());
    for (const type of ["focus", "blur", "visibilitychange"]) addEventListener(type, look, options);
    for (const type of ["pointermove", "pointerdown", "keydown", "wheel"])
      addEventListener(type, () => note(true), options);
    look();
    return () => {
      listening.abort();
      clearTimeout(away);
    };
  }, []);
  return isLooking;
}

/** Marks what is on screen as read while someone is looking, which also keeps it from being pushed. */
export function useMarkRead({ channel, threadId }: Place, messages: Message[]): void {
  const client = useQueryClient();
  const isLooking = useIsLooking();
  const isShown = (one: { id: string; channel: string; threadId?: string }) =>
    messages.some(({ id }) => id === one.id) ||
    (messages.length > 0 && one.channel === channel && one.threadId === threadId);
  const ids = (useUnread() ?? [])
    .filter(isShown)
    .map(({ id }) => id)
    .join(" ");
  useEffect(() => {
    if (!ids || !isLooking) return;
    api("POST", "/api/unread/clear", { body: { ids: ids.split(" ") } }).then(
      () => client.invalidateQueries({ queryKey: [UNREAD] }),
      () => {},
    );
  }, [client, ids, isLooking]);
}
