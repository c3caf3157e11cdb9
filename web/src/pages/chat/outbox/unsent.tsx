import { useSyncExternalStore } from "react";
import { withoutShellCommands } from "../../../../../src/core/commands.ts";
import type { Message } from "../../../../../src/core/message.ts";
import { Button } from "../../../ui/button.tsx";
import { plural } from "../../../ui/format.tsx";
import { Notice } from "../../../ui/status.tsx";
import type { Draft } from "../composer/draft.ts";
import type { Place } from "../place.ts";
import type { Unsent } from "./outbox.ts";
import { useOutbox } from "./provider.tsx";

/** The daemon may show a message before its answer to the send has come. */
function hasArrived({ text, after }: Unsent, messages: Message[]): boolean {
  const at = messages.findIndex(({ id }) => id === after);
  return at >= 0 && messages.slice(at + 1).some((one) => one.direction === "inbound" && one.text === text);
}

/** What this page has yet to send, and what was refused on any page, since that may be gone. */
export function useUnsent({ channel, page }: Place, messages: Message[]): Unsent[] {
  const outbox = useOutbox();
  const { unsent } = useSyncExternalStore(outbox.subscribe, outbox.state);
  return unsent.filter(
    (one) => one.refusal || (one.channel === channel && one.page === page && !hasArrived(one, messages)),
  );
}

export function UnsentRow({ message, draft }: { message: Unsent; draft: Draft }) {
  const outbox = useOutbox();
  const { sending, isWaiting } = useSyncExternalStore(outbox.subscribe, outbox.state);
  const { id, channel, text, fileKeys, refusal } = message;

  async function takeBack() {
    draft.append(text);
    draft.attach(await outbox.takeBack(message));
  }

  return (
    <article className="message unsent" aria-label="Not sent yet">
      {text && <p className="bubble">{text}</p>}
      <div className="meta">
        {fileKeys.length > 0 && <span>{plural(fileKeys.length, "file")}</span>}
        <span>
          {refusal ? `Not sent to ${channel}` : isWaiting ? "It goes when Tandem can be reached" : "Sending…"}
        </span>
        {(refusal || isWaiting) && (
          <Button small busy={sending === id} onClick={takeBack}>
            Take back
          </Button>
        )}
      </div>
      {refusal && <Notice tone="bad">{withoutShellCommands(refusal) || refusal}</Notice>}
    </article>
  );
}
