import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import { api } from "../../api/client.ts";
import { usePrivateName } from "../../api/viewer.ts";
import { readStored, useStored, writeStored } from "../../ui/stored.ts";
import { randomId, useAttachments } from "./attachments.ts";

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

  /** A send that seemed to fail may have arrived. The same content goes again under the same id, and is one message. */
  function idFor(content: unknown): string {
    const fingerprint = ` ${JSON.stringify(content)}`;
    const [last = ""] = readStored(`${name}/sent`).split(" ", 1);
    const id = readStored(`${name}/sent`) === last + fingerprint ? last : randomId();
    writeStored(`${name}/sent`, id + fingerprint);
    return id;
  }

  const send = useMutation({
    /** `steers` names the thread whose running turn is to hear the text at once. */
    async mutationFn({ steers, into }: { steers?: string; into?: string }) {
      const message = { text: steers ? `/steer ${text}` : text, threadId: steers ?? into };
      const id = idFor([message, attachments.map(({ key }) => key)]);
      const files = await Promise.all(attachments.map(({ file }) => encode(file)));
      const sent = await api("POST", "/api/channels/{channel}/send", {
        path: { channel },
        body: {
          ...message,
          id,
          files,
        },
      });
      writeStored(`${name}/sent`, "");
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
