import { useNavigate } from "@tanstack/react-router";
import type { Thread } from "../../../../src/core/message.ts";
import { api } from "../../api/client.ts";
import { sendOnce } from "./send-once.ts";

/** Sends a thread's next message, and goes to its chat. `onSent` comes between the two. */
export function useSendAndLeave({ id: threadId, channel }: Thread) {
  const navigate = useNavigate();
  return async (text: string, onSent?: () => void) => {
    await sendOnce(`review/${threadId}`, text, (id) =>
      api("POST", "/api/channels/{channel}/send", { path: { channel }, body: { id, text, threadId } }),
    );
    onSent?.();
    await navigate({ to: "/chat/$channel", params: { channel }, search: { thread: threadId } });
  };
}
