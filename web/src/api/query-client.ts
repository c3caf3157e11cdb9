import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import { ApiError, isUnreachable } from "./client.ts";

export const AGENT = "/api/session";

export function createQueryClient(): QueryClient {
  // The shell answers a sign-in that has ended by asking for another.
  function onError(error: Error) {
    if (error instanceof ApiError && error.code === "unauthorized") client.invalidateQueries({ queryKey: [AGENT] });
  }
  const client = new QueryClient({
    queryCache: new QueryCache({ onError }),
    mutationCache: new MutationCache({ onError }),
    defaultOptions: {
      // The daemon is often on this very machine, where being offline means nothing.
      queries: {
        networkMode: "always",
        refetchOnReconnect: true,
        retry: (failures, error) => failures < 2 && isUnreachable(error),
      },
      mutations: { networkMode: "always" },
    },
  });
  return client;
}
