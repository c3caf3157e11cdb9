import { Link } from "@tanstack/react-router";
import type { Unattended } from "../../../../src/core/ports/attached.ts";
import { Time } from "../../ui/format.tsx";
import { Item } from "../../ui/items.tsx";
import { Badge } from "../../ui/status.tsx";

export function UnattendedItem({ channel, messages, since }: Unattended) {
  return (
    <Item
      title={
        <>
          <Badge tone="warn">No session</Badge>
          {messages === 1 ? "A message waits" : `${messages} messages wait`} in {channel}
        </>
      }
      actions={
        <Link className="button small" to="/sessions/$channel" params={{ channel }}>
          Connect a session
        </Link>
      }
    >
      <p className="soft small">
        Since <Time at={since} />. An attached session answers this channel, and none is connected.
      </p>
    </Item>
  );
}
