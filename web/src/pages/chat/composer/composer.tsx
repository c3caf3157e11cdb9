import { parseCommand } from "../../../../../src/core/commands.ts";
import "./composer.css";
import { Mic, Paperclip, Square, X } from "lucide-react";
import { type KeyboardEvent, type Ref, useEffect, useRef, useState } from "react";
import type { Message } from "../../../../../src/core/message.ts";
import { api } from "../../../api/client.ts";
import { useAction } from "../../../api/hooks.ts";
import { Button, IconButton } from "../../../ui/button.tsx";
import { ConfirmDialog } from "../../../ui/dialog.tsx";
import { useFileDrop } from "../../../ui/file-drop.ts";
import { FilePicker } from "../../../ui/file-picker.tsx";
import { formatBytes } from "../../../ui/format.tsx";
import { Failure } from "../../../ui/status.tsx";
import { isTouch } from "../../../ui/touch.ts";
import type { Place } from "../place.ts";
import { useCommandMenu } from "./command-menu.tsx";
import { useDictation } from "./dictation.ts";
import type { Draft } from "./draft.ts";
import { useWarmUp } from "./warm-up.ts";

/** Safari ends a composition before it reports the key, which then has only this code to show for it. */
const COMPOSING_KEY = 229;

interface ComposerProps {
  place: Place;
  /** The messages that wait or run. */
  open: Message[];
  takesFocus: boolean;
  draft: Draft;
  /** `steers` names the thread whose running turn is to hear the text at once. */
  onSend(steers?: string): void;
}

export function Composer({ place, open, takesFocus, draft, onSend }: ComposerProps) {
  const { agent } = place;
  useWarmUp(place, draft.isEmpty);
  const isDropping = useFileDrop(draft.attach);
  const box = useRef<HTMLTextAreaElement>(null);
  const stopButton = useRef<HTMLButtonElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const working = [
    ...new Map(open.filter(({ state }) => state === "running").map((one) => [one.threadId, one])).values(),
  ];
  const cannotSend = draft.isEmpty || draft.isRestoring;
  const dictation = useDictation(draft);
  const commands = useCommandMenu(draft.text, (text) => {
    draft.setText(text);
    box.current?.focus();
  });

  useEffect(() => {
    if (takesFocus && !isTouch()) box.current?.focus();
  }, [takesFocus]);

  function send(steers?: string) {
    if (cannotSend) return;
    box.current?.focus();
    if (!place.opens || working.length === 0 || parseCommand(draft.text)?.name !== "stop") return onSend(steers);
    // Sent from here, it would open a thread and find nothing running in it.
    draft.clear();
    stopButton.current?.click();
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.nativeEvent.isComposing || event.keyCode === COMPOSING_KEY) return;
    if (commands.onKeyDown(event)) return event.preventDefault();
    if (event.key !== "Enter") return;
    if (event.shiftKey || (isTouch() && !event.ctrlKey && !event.metaKey)) return;
    event.preventDefault();
    send();
  }

  return (
    <>
      <Failure error={draft.problem ?? dictation.error} />
      {commands.menu}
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
          placeholder={place.opens ? `Start a thread with ${agent}` : `Message ${agent}`}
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
          {dictation.isAvailable && (
            <IconButton
              label={dictation.isRecording ? "End the dictation" : "Dictate"}
              className={dictation.isRecording ? "recording" : ""}
              busy={dictation.isTranscribing}
              onClick={dictation.toggle}
            >
              <Mic />
            </IconButton>
          )}
          <span className="soft small one-line">
            {isDropping
              ? "Drop to attach"
              : dictation.isRecording
                ? "Listening…"
                : dictation.isTranscribing && "Writing it down…"}
          </span>
          {working.length > 0 && <StopButton ref={stopButton} working={working} />}
          {working.length === 1 && draft.text.trim() && draft.attachments.length === 0 && (
            <Button
              title="Add this to the running turn, rather than after it"
              busy={cannotSend}
              onClick={() => send(working[0]?.threadId)}
            >
              Steer
            </Button>
          )}
          <Button variant="primary" busy={cannotSend} onClick={() => send()}>
            Send
          </Button>
        </div>
      </div>
    </>
  );
}

/** Stops the turns that are on screen, one in each thread. If there are several, it asks first. */
function StopButton({ working, ref }: { working: Message[]; ref: Ref<HTMLButtonElement> }) {
  const [isAsking, setAsking] = useState(false);
  const action = () =>
    Promise.all(
      working.map(({ channel, threadId }) =>
        api("POST", "/api/channels/{channel}/stop", { path: { channel }, body: { threadId } }),
      ),
    );
  const stop = useAction(action);
  return (
    <>
      <Failure error={stop.error} />
      <Button ref={ref} busy={stop.isPending} onClick={() => (working.length > 1 ? setAsking(true) : stop.mutate())}>
        <Square fill="currentColor" transform="scale(0.7)" /> Stop
      </Button>
      {isAsking && (
        <ConfirmDialog
          title={`Stop ${working.length} threads?`}
          detail="To stop only one, open its thread."
          confirm="Stop them all"
          action={action}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  );
}
