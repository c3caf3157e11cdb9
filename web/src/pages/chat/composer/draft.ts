import { useRef } from "react";
import { usePrivateName } from "../../../api/viewer.ts";
import { readStored, useStored, writeStored } from "../../../ui/stored.ts";
import type { Place } from "../place.ts";
import { useAttachments } from "./attachments.ts";

export type Draft = ReturnType<typeof useDraft>;

const joined = (first: string, second: string) => [first.trimEnd(), second].filter(Boolean).join(" ");

/** What is being written. It survives a reload. */
export function useDraft({ channel, page = "" }: Place) {
  const prefix = usePrivateName(`draft/${channel}/`);
  const [text, storeText] = useStored(prefix + page);
  const latestText = useRef(text);
  const { attachments, attach, detach, isRestoring, problem, clearProblem } = useAttachments(prefix + page);

  function setText(next: string) {
    latestText.current = next;
    storeText(next);
  }

  return {
    ...{ text, setText, attachments, attach, detach, isRestoring, problem },
    isEmpty: text.trim() === "" && attachments.length === 0,
    append: (more: string) => setText(joined(latestText.current, more)),

    clear() {
      setText("");
      detach(...attachments);
      clearProblem();
    },

    /** The page goes on to the thread that it has opened, and what has been typed since goes with it. */
    moveTo(threadId: string) {
      writeStored(prefix + threadId, joined(readStored(prefix + threadId), latestText.current));
      setText("");
    },
  };
}
