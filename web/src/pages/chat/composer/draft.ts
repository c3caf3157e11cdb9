import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import { api } from "../../../api/client.ts";
import { usePrivateName } from "../../../api/viewer.ts";
import { useStored } from "../../../ui/stored.ts";
import { useAttachments } from "./attachments.ts";
import { sendOnce } from "./send-once.ts";

/** What is being written. It stays until the daemon has stored it, and survives a reload. */
export function useDraft(channel: string, threadId: string | undefined) {
  const name = usePrivateName(`draft/${channel}/${threadId ?? ""}`);
  const [text, storeText] = useStored(name);
  const latestText = useRef(text);
  const { attachments, attach, detach, isRestoring, problem, clearProblem } = useAttachments(name);

  function setText(next: string) {
    latestText.current = next;
    storeText(next);
  }

  const send = useMutation({
    /** `steers` names the thread whose running turn is to hear the text at once. */
    async mutationFn({ steers, into }: { steers?: string; into?: string }) {
      const message = { text: steers ? `/steer ${text}` : text, threadId: steers ?? into };
      const files = await Promise.all(attachments.map(({ file }) => encode(file)));
      const sent = await sendOnce(name, [message, attachments.map(({ key }) => key)], (id) =>
        api("POST", "/api/channels/{channel}/send", { path: { channel }, body: { ...message, id, files } }),
      );
      // Whatever was typed or attached meanwhile begins the next message.
      if (latestText.current.startsWith(text)) setText(latestText.current.slice(text.length));
      detach(...attachments);
      return sent;
    },
    onMutate: clearProblem,
  });

  return {
    ...{ text, setText, attachments, attach, detach, isRestoring, send },
    isEmpty: text.trim() === "" && attachments.length === 0,
    error: problem ?? send.error,
  };
}

function encode(file: File): Promise<{ name: string; mimeType?: string; base64: string }> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => {
      const url = String(reader.result);
      resolve({ name: file.name, mimeType: file.type || undefined, base64: url.split(",")[1] ?? "" });
    };
    reader.onerror = () =>
      reject(new Error(`${file.name} cannot be read. It may be a folder, or have moved. Remove it.`));
    reader.readAsDataURL(file);
  });
}
