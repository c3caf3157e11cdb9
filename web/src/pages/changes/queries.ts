import { useQuery } from "@tanstack/react-query";
import { api } from "../../api/client.ts";

/** A thread's changes, or those of the turn that answered one of its messages. */
export interface Scope {
  threadId: string;
  messageId?: string;
}

export const fetchChanges = ({ threadId, messageId }: Scope, path?: string) =>
  api("GET", "/api/threads/{id}/changes", { path: { id: threadId }, query: { message: messageId, path } });

/** Reading a checkout starts a sandbox, and what is applied must be what was looked at. So only a person's action reads again. */
const ON_REQUEST = { gcTime: 0, refetchOnWindowFocus: false, refetchOnReconnect: false };

/** The changes, with the thread as it was just before they were read. */
export function useReview(scope: Scope) {
  return useQuery({
    ...ON_REQUEST,
    queryKey: ["changes", scope],
    async queryFn() {
      const { thread } = await api("GET", "/api/threads/{id}", { path: { id: scope.threadId } });
      return { thread, changes: await fetchChanges(scope) };
    },
  });
}

/** One file, for the diff that a long list leaves out. */
export function useChangedFile(scope: Scope, path: string) {
  return useQuery({ ...ON_REQUEST, queryKey: ["changes", scope, path], queryFn: () => fetchChanges(scope, path) });
}
