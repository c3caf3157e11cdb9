import type { Thread } from "../../../../src/core/message.ts";
import { api } from "../../api/client.ts";
import { ActionButton } from "../../ui/form.tsx";

/** Shows that a thread only plans. Its buttons send what a person could type. */
export function PlanBar({ thread, isBusy }: { thread: Thread; isBusy: boolean }) {
  const { id: threadId, channel, planning } = thread;
  const say = (text: string) => () =>
    api("POST", "/api/channels/{channel}/send", { path: { channel }, body: { text, threadId } });
  if (isBusy) return <p className="soft small">Planning only. Nothing is changed until you say yes.</p>;
  return (
    <div className="row">
      {planning === "proposed" && (
        <ActionButton small variant="primary" action={say("Yes")}>
          Go ahead with the plan
        </ActionButton>
      )}
      <ActionButton small action={say("/plan off")}>
        Stop planning
      </ActionButton>
    </div>
  );
}
