import "./home.css";
import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";
import type { Failure as FailedMessage, Hold, PendingApproval } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useCanWrite, usePrivateName } from "../../api/viewer.ts";
import { ApprovalCard } from "../../ui/approval-card.tsx";
import { Button } from "../../ui/button.tsx";
import { ActionButton } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Failure } from "../../ui/status.tsx";
import { useStored } from "../../ui/stored.ts";
import { LIVE } from "../agents/queries.ts";
import { Reason } from "../chat/transcript/reason.tsx";

/** What waits for the reader, on an owner's Home and on a member's. `items` is absent until they have been read. */
export function Waiting({ items, error }: { items?: ReactNode[]; error?: Error | null }) {
  return (
    <>
      <Failure error={error} />
      {items?.length === 0 && !error && <p className="soft">Nothing needs you right now.</p>}
      {items && items.length > 0 && (
        <Card title="Needs you">
          <Items>{items}</Items>
        </Card>
      )}
    </>
  );
}

export function ApprovalItem({ approval }: { approval: PendingApproval }) {
  return (
    <li>
      <ApprovalCard approval={approval} />
    </li>
  );
}

/** It links to no message, since an owner is also told of those that they cannot read. */
export function HoldItem({
  hold: { channel, reason, why, messages, since },
  actions,
}: {
  hold: Hold;
  actions?: ReactNode;
}) {
  return (
    <Item
      title={
        <>
          <Badge tone="warn">Held</Badge>
          {messages === 1 ? "A message waits" : `${messages} messages wait`} in {channel}
        </>
      }
      actions={actions}
    >
      <div className="soft small">
        Since <Time at={since} />. <Reason {...{ reason, why, channel }} />
      </div>
    </Item>
  );
}

/** The failed messages that have not been dismissed in this browser. */
export function useFailureItems() {
  const { data, error } = useApi("/api/failures", LIVE);
  const [stored, store] = useStored(usePrivateName("dismissed-failures"));
  const dismissed = data?.failures.map(({ id }) => id).filter((id) => stored.split(" ").includes(id)) ?? [];
  const items = data?.failures
    .filter(({ id }) => !dismissed.includes(id))
    .map((failure) => (
      <FailureItem key={failure.id} failure={failure} onDismiss={() => store([...dismissed, failure.id].join(" "))} />
    ));
  return { items, error };
}

function FailureItem({ failure, onDismiss }: { failure: FailedMessage; onDismiss(): void }) {
  const { id, channel, threadId, ts, preview, reason, why } = failure;
  const canWrite = useCanWrite(channel);
  return (
    <Item
      title={
        <>
          <Badge tone="bad">Failed</Badge>
          <Link to="/chat/$channel" params={{ channel }} search={{ thread: threadId, message: id }}>
            A message in {channel} got no answer
          </Link>
        </>
      }
      actions={
        <>
          {canWrite && !why?.wouldFailAgain && (
            <ActionButton small action={() => api("POST", "/api/messages/{id}/retry", { path: { id } })}>
              Retry
            </ActionButton>
          )}
          <Button small variant="quiet" onClick={onDismiss}>
            Dismiss
          </Button>
        </>
      }
    >
      <p className="one-line">{preview}</p>
      <div className="soft small">
        <Time at={ts} />. <Reason {...{ reason, why, channel }} />
      </div>
    </Item>
  );
}
