import { Link } from "@tanstack/react-router";
import type { QueuedMessage } from "../../../../src/core/ports/attached.ts";
import type { SessionsOverview } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Failure } from "../../ui/status.tsx";
import { useSender } from "../chat/transcript/senders.ts";

export function Queue({ channel, queue, pending, sessions }: SessionsOverview & { channel: string }) {
  const unlisted = pending - queue.filter(({ status }) => status === "pending").length;
  return (
    <Card title="Queue">
      <Items empty="No message is waiting.">
        {queue.map((message) => (
          <Queued
            key={message.id}
            {...{ channel, message }}
            holder={sessions.find(({ id }) => id === message.claimedBy)?.client}
          />
        ))}
      </Items>
      {unlisted > 0 && <p className="soft small">{unlisted} more wait behind these.</p>}
    </Card>
  );
}

function Queued({ channel, message, holder }: { channel: string; message: QueuedMessage; holder?: string }) {
  const { id, threadId, sender, ts, preview, lapsesAt } = message;
  const { mutate, isPending, error } = useAction((action: "release" | "cancel") =>
    action === "release"
      ? api("POST", "/api/release", { body: { channel, id } })
      : api("POST", "/api/messages/{id}/cancel", { path: { id } }),
  );
  return (
    <Item
      title={
        <>
          <Link to="/chat/$channel" params={{ channel }} search={{ thread: threadId, message: id }}>
            {preview}
          </Link>
          {lapsesAt ? <Badge tone="info">Claimed</Badge> : <Badge>Waiting</Badge>}
        </>
      }
      actions={
        <>
          {lapsesAt && (
            <Button small aria-label={`Put back ${preview}`} busy={isPending} onClick={() => mutate("release")}>
              Put back
            </Button>
          )}
          <Button small aria-label={`Cancel ${preview}`} busy={isPending} onClick={() => mutate("cancel")}>
            Cancel
          </Button>
        </>
      }
    >
      <p className="soft small">
        {useSender({ sender }).name} · <Time at={ts} />
        {lapsesAt && (
          <>
            {" "}
            · With {holder ?? "a session that is not connected"} until <Time at={lapsesAt} />
          </>
        )}
      </p>
      <Failure error={error} />
    </Item>
  );
}
