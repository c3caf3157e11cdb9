import "./composer.css";
import { useQueryClient } from "@tanstack/react-query";
import { Paperclip, Square, X } from "lucide-react";
import { type KeyboardEvent, useEffect, useRef } from "react";
import type { Message } from "../../../../../src/core/message.ts";
import { api } from "../../../api/client.ts";
import { useAction } from "../../../api/hooks.ts";
import { Button, IconButton } from "../../../ui/button.tsx";
import { useFileDrop } from "../../../ui/file-drop.ts";
import { FilePicker } from "../../../ui/file-picker.tsx";
import { formatBytes } from "../../../ui/format.tsx";
import { Failure } from "../../../ui/status.tsx";
import type { Place } from "../place.ts";
import { useDraft } from "./draft.ts";
import { useWarmUp } from "./warm-up.ts";

/** Safari ends a composition before it reports the key, which then has only this code to show for it. */
const COMPOSING_KEY = 229;

interface ComposerProps {
  place: Place;
  /** The messages that wait or run. */
  open: Message[];
  takesFocus: boolean;
  onSent(threadId: string): void;
}

/** A phone's keyboard has no Shift+Enter, and covers half the screen when it comes unasked. */
const isTouch = () => matchMedia("(pointer: coarse)").matches;

export function Composer({ place, open, takesFocus, onSent }: ComposerProps) {
  const { channel, threadId, agent } = place;
  const client = useQueryClient();
  const draft = useDraft(channel, threadId);
  useWarmUp(place, draft.isEmpty);
  const isDropping = useFileDrop(draft.attach);
  const stop = useAction(() => api("POST", "/api/channels/{channel}/stop", { path: { channel }, body: { threadId } }));
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const running = open.findLast(({ state }) => state === "running");
  const cannotSend = draft.isEmpty || draft.isRestoring || draft.send.isPending;

  useEffect(() => {
    if (takesFocus && !isTouch()) box.current?.focus();
  }, [takesFocus]);

  function send(steers?: string) {
    if (cannotSend) return;
    box.current?.focus();
    draft.send.mutate(
      { steers, into: place.writesTo },
      {
        onSuccess(sent) {
          onSent(sent.threadId);
          client.invalidateQueries();
        },
      },
    );
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.nativeEvent.isComposing || event.keyCode === COMPOSING_KEY) return;
    if (event.shiftKey || (isTouch() && !event.ctrlKey && !event.metaKey)) return;
    event.preventDefault();
    send();
  }

  return (
    <>
      <Failure error={draft.error ?? stop.error} />
      <div className={`composer ${isDropping ? "dropping" : ""}`}>
        {draft.attachments.length > 0 && (
          <ul className="row plain-list" aria-label="Attached files">
            {draft.attachments.map((attachment) => (
              <li key={attachment.key} className="file">
                <span className="one-line">{attachment.file.name}</span>
                <span className="soft">{formatBytes(attachment.file.size)}</span>
                <IconButton small label={`Remove ${attachment.file.name}`} onClick={() => draft.detach(attachment)}>
                  <X />
                </IconButton>
              </li>
            ))}
          </ul>
        )}
        <textarea
          ref={box}
          aria-label="Message"
          placeholder={place.opensThreads && !threadId ? `Start a thread with ${agent}` : `Message ${agent}`}
          value={draft.text}
          onChange={(event) => draft.setText(event.target.value)}
          onKeyDown={onKeyDown}
          onPaste={({ clipboardData }) => {
            // An office program offers a picture of the text that it copies. The text is what is meant.
            const isRichText = clipboardData.types.includes("text/html") && clipboardData.types.includes("text/plain");
            if (clipboardData.files.length > 0 && !isRichText) draft.attach(clipboardData.files);
          }}
        />
        <div className="composer-actions">
          <FilePicker ref={picker} onFiles={draft.attach} />
          <IconButton label="Attach files" onClick={() => picker.current?.click()}>
            <Paperclip />
          </IconButton>
          <span className="soft small one-line">{isDropping && "Drop to attach"}</span>
          {running && (
            <Button busy={stop.isPending} onClick={() => stop.mutate()}>
              <Square fill="currentColor" transform="scale(0.7)" /> Stop
            </Button>
          )}
          {running && draft.text.trim() && draft.attachments.length === 0 && (
            <Button
              title="Add this to the running turn, rather than after it"
              busy={cannotSend}
              onClick={() => send(running.threadId)}
            >
              Steer
            </Button>
          )}
          <Button variant="primary" busy={cannotSend} onClick={() => send()}>
            {draft.send.isPending ? "Sending…" : "Send"}
          </Button>
        </div>
      </div>
    </>
  );
}
