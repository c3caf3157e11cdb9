import { focusManager, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { type Arguments, api, type Input, type Path } from "./client.ts";

type Options = { refetchInterval?: number; enabled?: boolean; staleTime?: number | "static"; gcTime?: number };

/** Reads a route of the API. The query's key is the route's path, and then its parameters. */
export function useApi<P extends Path<"GET">>(path: P, ...[given]: Arguments<Input<"GET", P> & Options>) {
  const { refetchInterval, enabled, staleTime, gcTime, ...parameters }: Options = given ?? {};
  const queryFn = () => api("GET", path, ...([parameters] as Arguments<Input<"GET", P>>));
  return useQuery({ queryKey: [path, parameters], queryFn, refetchInterval, enabled, staleTime, gcTime });
}

/** Stops polling until `act` has ended, since it may delete what the page is reading. */
export async function withoutPolling<Answer>(act: () => Promise<Answer>): Promise<Answer> {
  // Queries are polled only while the page has the focus.
  focusManager.setFocused(false);
  try {
    return await act();
  } finally {
    focusManager.setFocused(undefined);
  }
}

/** A change to the daemon. It stays pending until all that is on the screen has been read again. */
export function useAction<Given = void, Answer = unknown>(act: (input: Given) => Promise<Answer>) {
  const client = useQueryClient();
  return useMutation({ mutationFn: act, onSuccess: () => client.invalidateQueries() });
}
