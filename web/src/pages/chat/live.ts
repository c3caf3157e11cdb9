import { type Query, type QueryClient, useQueryClient } from "@tanstack/react-query";
import { useEffect, useState, useSyncExternalStore } from "react";
import type { Topics } from "../../../../src/core/ports/bus.ts";
import { apiUrl } from "../../api/client.ts";
import { AGENT } from "../../api/query-client.ts";
import { ME } from "../../api/viewer.ts";
import { CHANNELS } from "./place.ts";
import { follow, type Streams } from "./streams.ts";

const RECONNECT_MS = 1500;
const CHANGED_BY_TURNS = /^\/api\/(channels\/[^/]+\/messages|messages|threads|approvals|unread)/;

export interface Live {
  streams: Streams;
  isCutOff: boolean;
}

/**
 * Follows a channel's turns. The stream may drop events, so it gives only the words of replies under way.
 * Any other event is a cue to read again what is stored.
 */
export function useLive(channel: string, enabled: boolean): Live {
  const client = useQueryClient();
  const [streams, setStreams] = useState<Streams>({});
  const [isCutOff, setCutOff] = useState(false);
  // A browser has six connections to a host for all its tabs, so a hidden one gives its own back.
  const isVisible = useSyncExternalStore(watchVisibility, () => !document.hidden);

  useEffect(() => {
    if (!enabled || !isVisible) return;
    const refresh = createRefresher(client);
    let source: EventSource;
    let timer: number | undefined;

    function connect() {
      source = new EventSource(apiUrl("/api/channels/{channel}/turn-events", { path: { channel } }));
      source.onopen = () => {
        setCutOff(false);

        refresh();
      };
      source.addEventListener("turn", ({ data }) => {
        const event: Topics["turn"] = JSON.parse(data);
        setStreams((before) => follow(before, event));
        if (!["delta", "text", "so_far"].includes(event.kind)) refresh();
      });
      // By itself, the browser gives up for good at the first error status, such as a proxy's 502.
      source.onerror = () => {
        source.close();
        setCutOff(true);
        // The stream does not say why it failed: the sign-in may have ended, or the channel may be gone.
        for (const key of [AGENT, CHANNELS, ME])
          client.invalidateQueries({ queryKey: [key] }, { cancelRefetch: false });
        timer = window.setTimeout(connect, RECONNECT_MS);
      };
    }

    connect();
    return () => {
      source.close();
      clearTimeout(timer);
    };
  }, [client, channel, enabled, isVisible]);

  return { streams, isCutOff: isCutOff && enabled };
}

function watchVisibility(onChange: () => void) {
  document.addEventListener("visibilitychange", onChange);
  return () => document.removeEventListener("visibilitychange", onChange);
}

/** However many cues come, one read is under way at a time, and one begins after the last cue. */
function createRefresher(client: QueryClient): () => Promise<void> {
  const filter = { predicate: ({ queryKey }: Query) => CHANGED_BY_TURNS.test(String(queryKey[0])) };
  let isStale = false;
  let isReading = false;
  return async () => {
    isStale = true;
    if (isReading) return;
    isReading = true;
    while (isStale) {
      // A read that began before the cue may have missed its news.
      isStale = client.isFetching({ ...filter, type: "active" }) > 0;
      await client.invalidateQueries(filter, { cancelRefetch: false });
    }
    isReading = false;
  };
}
