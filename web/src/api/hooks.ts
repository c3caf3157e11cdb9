import { focusManager, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { api } from "./client.ts";

/** Reads a path of the API. The path is the query's key. */
export function useApi<Answer>(path: string, options: { refetchInterval?: number; enabled?: boolean } = {}) {
  return useQuery({ queryKey: [path], queryFn: () => api<Answer>("GET", path), ...options });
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
export function useAction<Input = void, Answer = unknown>(act: (input: Input) => Promise<Answer>) {
  const client = useQueryClient();
  return useMutation({ mutationFn: act, onSuccess: () => client.invalidateQueries() });
}
