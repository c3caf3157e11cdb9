import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { ListedChannel } from "../../../../src/http/api/shapes.ts";
import type { Finding } from "../../../../src/model/finding.ts";
import { api, path } from "../../api/client.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Findings } from "../../ui/findings.tsx";
import { FormDialog, Select, VERBATIM } from "../../ui/form.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Failure, Loaded } from "../../ui/status.tsx";
import { useChannels } from "../agents/queries.ts";

const isOwn = ({ name, agent }: ListedChannel) => name === agent;

export function Channels() {
  const [editing, setEditing] = useState<{ channel?: ListedChannel }>();
  const query = useChannels();
  return (
    <Card title="Channels" actions={<Button onClick={() => setEditing({})}>Add a channel</Button>}>
      <Loaded query={query}>
        {({ channels }) => (
          <Items empty="A channel is an address that an agent answers. Each agent comes with one.">
            {channels.map((channel) => (
              <ChannelItem key={channel.name} channel={channel} onEdit={() => setEditing({ channel })} />
            ))}
          </Items>
        )}
      </Loaded>
      {editing && <ChannelDialog {...editing} all={query.data?.channels ?? []} onClose={() => setEditing(undefined)} />}
    </Card>
  );
}

function ChannelItem({ channel, onEdit }: { channel: ListedChannel; onEdit(): void }) {
  const { name, agent } = channel;
  const route = path`/api/channels/${name}`;
  const test = useMutation({ mutationFn: () => api<{ findings: Finding[] }>("POST", `${route}/test`) });
  return (
    <Item
      title={name}
      actions={
        <>
          <Button small aria-label={`Test ${name}`} busy={test.isPending} onClick={() => test.mutate()}>
            Test
          </Button>
          {!isOwn(channel) && (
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
                action={() => api("DELETE", route)}
              >
                Remove
              </ConfirmButton>
            </>
          )}
        </>
      }
    >
      <p className="soft small">{isOwn(channel) ? "The agent’s own channel." : `${agent ?? "Nobody"} answers it.`}</p>
      <div role="status">{test.data && <Findings {...test.data} />}</div>
      <Failure error={test.error} />
    </Item>
  );
}

function ChannelDialog({ channel, all, onClose }: { channel?: ListedChannel; all: ListedChannel[]; onClose(): void }) {
  const agents = all.filter(isOwn).map(({ name }) => name);
  const { values, bind, isChanged } = useChanges({
    name: channel?.name ?? "",
    agent: (channel ? channel.agent : agents[0]) ?? "",
  });

  async function save() {
    if (channel && !isChanged) return;
    const name = values.name.trim();
    // The route would change that channel without a word.
    if (!channel && all.some((other) => other.name === name))
      throw new Error(`There is already a channel named ${name}. Choose another name.`);
    await api("POST", "/api/channels", { name, config: { agent: values.agent || undefined } });
  }

  return (
    <FormDialog
      title={channel ? `Change ${channel.name}` : "Add a channel"}
      submit="Save"
      action={save}
      onClose={onClose}
    >
      {!channel && (
        <Field label="Name" hint="Letters, digits, - and _.">
          <input required {...VERBATIM} {...bind("name")} />
        </Field>
      )}
      <Field label="Who answers it">
        <Select options={agents} none="Whichever agent lists it" {...bind("agent")} />
      </Field>
    </FormDialog>
  );
}
