import { Link } from "@tanstack/react-router";
import { useState } from "react";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items, Remark } from "../../ui/items.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";
import { LIVE } from "../agents/queries.ts";
import { STATES } from "../chat/transcript/states.ts";

const OUTCOMES = {
  taken: { words: "Taken", tone: "plain" },
  repeat: { words: "Repeat", tone: "plain" },
  refused: { words: "Not taken", tone: "warn" },
} as const;

export function DeliveriesButton({ channel }: { channel: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button small aria-label={`Deliveries to ${channel}`} onClick={() => setOpen(true)}>
        Deliveries
      </Button>
      {isOpen && <Deliveries channel={channel} onClose={() => setOpen(false)} />}
    </>
  );
}

function Deliveries({ channel, onClose }: { channel: string; onClose(): void }) {
  const query = useApi("/api/channels/{channel}/deliveries", { path: { channel }, ...LIVE });
  return (
    <Dialog title={`Recent deliveries to ${channel}`} onClose={onClose}>
      <Loaded query={query}>
        {({ deliveries }) => (
          <Items empty="None yet. Whatever reaches no agent is listed here too, with the reason.">
            {deliveries.map(({ at, summary, outcome, reason, message }, index) => {
              const { words, tone } = outcome === "taken" && message ? STATES[message.state] : OUTCOMES[outcome];
              const link = message && (
                <Link
                  className="button small"
                  to="/chat/$channel"
                  params={{ channel }}
                  search={{ thread: message.threadId, message: message.id }}
                >
                  Open
                </Link>
              );
              const title = (
                <>
                  <Badge tone={tone}>{words}</Badge> {summary}
                </>
              );
              return (
                <Item key={deliveries.length - index} title={title} actions={link}>
                  <p className="soft small">
                    <Time at={at} /> {reason && <Remark text={`· ${reason}`} />}
                  </p>
                </Item>
              );
            })}
          </Items>
        )}
      </Loaded>
    </Dialog>
  );
}
