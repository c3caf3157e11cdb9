import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { ListedChannel } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { Button } from "../../ui/button.tsx";
import { CopyButton } from "../../ui/copy-button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Findings } from "../../ui/findings.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Failure, Loaded } from "../../ui/status.tsx";
import { hasLostAgent, isAgentsOwn, useChannels } from "../agents/queries.ts";
import { SessionsLink } from "../sessions/link.tsx";
import { BotAccess, BotAccessButton } from "./bot-access.tsx";
import { ChannelDialog } from "./channel-dialog.tsx";
import { DeliveriesButton } from "./deliveries.tsx";

export function Channels() {
  const [editing, setEditing] = useState<{ channel?: ListedChannel }>();
  const [added, setAdded] = useState<string>();
  const query = useChannels();
  const isNewBot = query.data?.channels.some(({ name, isBot }) => name === added && isBot);
  return (
    <Card anchor="channels" title="Channels" actions={<Button onClick={() => setEditing({})}>Add a channel</Button>}>
      <Loaded query={query}>
        {({ channels }) => (
          <Items empty="A channel is an address that an agent answers. Each agent comes with one.">
            {channels.map((channel) => (
              <ChannelItem key={channel.name} channel={channel} onEdit={() => setEditing({ channel })} />
            ))}
          </Items>
        )}
      </Loaded>
      {editing && (
        <ChannelDialog
          {...editing}
          all={query.data?.channels ?? []}
          onAdded={setAdded}
          onClose={() => setEditing(undefined)}
        />
      )}
      {added && isNewBot && !editing && <BotAccess channel={added} onClose={() => setAdded(undefined)} />}
    </Card>
  );
}

function ChannelItem({ channel, onEdit }: { channel: ListedChannel; onEdit(): void }) {
  const { name, agent, isBot, hookUrl, hasDeliveries, findings = [] } = channel;
  const path = { channel: name };

  const answerer = agent ?? (hasLostAgent(channel) ? "No agent" : "An attached session");
  const test = useMutation({ mutationFn: () => api("POST", "/api/channels/{channel}/test", { path }) });
  // A test repeats the transport's findings, which the list keeps up to date.
  const tested = test.data?.findings.filter(({ check }) => !check.endsWith(` ${name}`)) ?? [];
  return (
    <Item
      title={name}
      actions={
        <>
          <Button small aria-label={`Test ${name}`} busy={test.isPending} onClick={() => test.mutate()}>
            Test
          </Button>
          <SessionsLink channel={name} className="button small" aria-label={`Sessions of ${name}`}>
            Sessions
          </SessionsLink>
          <MendButton channel={channel} />
          {isBot && <BotAccessButton channel={name} />}
          {hasDeliveries && <DeliveriesButton channel={name} />}
          {!isAgentsOwn(channel) && (
            <>
              <Button small aria-label={`Change ${name}`} onClick={onEdit}>
                Change
              </Button>
              <ConfirmButton
                small
                aria-label={`Remove ${name}`}
                title={`Remove the channel ${name}?`}
                detail="Messages that still wait in it will fail. Its history stays."
                confirm="Remove"
                action={() => api("DELETE", "/api/channels/{channel}", { path })}
              >
                Remove
              </ConfirmButton>
            </>
          )}
        </>
      }
    >
      <p className="soft small">
        {isAgentsOwn(channel) ? "The agent’s own channel." : `${answerer} answers it.`}
        {channel.vault && channel.vault !== "default" && ` Its messages are in the vault ${channel.vault}.`}
      </p>
      {hookUrl && (
        <p className="row small">
          <code>{hookUrl}</code> <CopyButton text={hookUrl} label={`Copy the address of ${name}`} />
        </p>
      )}
      <div role="status">{findings.length + tested.length > 0 && <Findings findings={[...findings, ...tested]} />}</div>
      <Failure error={test.error} />
    </Item>
  );
}

/** Opens a channel's form, if a check says that it has to be saved anew. */
export function MendButton({ channel }: { channel: ListedChannel }) {
  const [isOpen, setOpen] = useState(false);
  const all = useChannels().data?.channels ?? [];
  const fault = channel.findings?.find(({ status, fix }) => status === "fail" && fix?.includes("`tandem channel add"));
  const secret = /token|password/.exec(fault?.detail ?? "")?.[0];
  return (
    <>
      {fault && (
        <Button small variant="primary" onClick={() => setOpen(true)}>
          {hasLostAgent(channel) ? "Assign an agent" : secret ? `Replace the ${secret}` : "Mend its set-up"}
        </Button>
      )}
      {isOpen && <ChannelDialog channel={channel} all={all} onAdded={() => {}} onClose={() => setOpen(false)} />}
    </>
  );
}
