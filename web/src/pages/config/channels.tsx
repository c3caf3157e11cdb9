import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { ListedChannel } from "../../../../src/http/api/shapes.ts";
import { api, type Body } from "../../api/client.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Findings } from "../../ui/findings.tsx";
import { FormDialog, Select, VERBATIM } from "../../ui/form.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Failure, Loaded } from "../../ui/status.tsx";
import { hasLostAgent, useBotTransport, useChannels, useTransports, useVaultNames } from "../agents/queries.ts";
import { SessionsLink } from "../sessions/link.tsx";
import { BotAccess, BotAccessButton } from "./bot-access.tsx";

const isOwn = ({ name, agent }: ListedChannel) => name === agent;

export function Channels() {
  const [editing, setEditing] = useState<{ channel?: ListedChannel }>();
  const [newBot, setNewBot] = useState<string>();
  const query = useChannels();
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
          onNewBot={setNewBot}
          onClose={() => setEditing(undefined)}
        />
      )}
      {newBot && !editing && <BotAccess channel={newBot} onClose={() => setNewBot(undefined)} />}
    </Card>
  );
}

function ChannelItem({ channel, onEdit }: { channel: ListedChannel; onEdit(): void }) {
  const { name, agent, transport, findings = [] } = channel;
  const path = { channel: name };
  const isBot = useBotTransport(transport) !== undefined;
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
          {isBot && <BotAccessButton channel={name} />}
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
        {isOwn(channel) ? "The agent’s own channel." : `${answerer} answers it.`}
        {channel.vault && channel.vault !== "default" && ` Its messages are in the vault ${channel.vault}.`}
      </p>
      <div role="status">{findings.length + tested.length > 0 && <Findings findings={[...findings, ...tested]} />}</div>
      <Failure error={test.error} />
    </Item>
  );
}

interface ChannelDialogProps {
  channel?: ListedChannel;
  all: ListedChannel[];
  onNewBot?(name: string): void;
  onClose(): void;
}

export function ChannelDialog({ channel, all, onNewBot, onClose }: ChannelDialogProps) {
  const agents = all.filter(isOwn).map(({ name }) => name);
  const { values, bind, isChanged } = useChanges({
    name: channel?.name ?? "",
    agent: (channel ? channel.agent : agents[0]) ?? "",
    transport: channel?.transport ?? "vault",
    vault: channel?.vault ?? "default",
  });
  const typed = useChanges<Record<string, unknown>>({ ...channel?.config });
  const vaults = useVaultNames();
  const transports = useTransports();
  const kinds = {
    vault: "Notes in a vault",
    ...Object.fromEntries(transports.map(({ name, label }) => [name, label])),
  };
  const form = transports.find(({ name }) => name === values.transport);
  const fields = form?.fields.filter(({ kind }) => kind !== "folder") ?? [];
  const isInVault = values.transport === "vault";
  const isStored = ({ kind }: { kind: string }) => kind === "secret" && channel?.hasSecrets;
  const replaced = fields.filter((field) => isStored(field) && typed.values[field.name]);

  async function save() {
    if (channel && !isChanged && !typed.isChanged && !channel.findings?.some(({ status }) => status === "fail")) return;
    const name = values.name.trim();
    // The route would change that channel without a word.
    if (!channel && all.some((other) => other.name === name))
      throw new Error(`There is already a channel named ${name}. Choose another name.`);
    const given = fields.map((field) => [field.name, typed.bind(field.name).value.trim() || undefined]);
    const config = {
      agent: values.agent || undefined,
      ...Object.fromEntries(given),
      ...(isInVault && values.vault !== channel?.vault && { vault: values.vault }),
    };
    const transport = values.transport as Body<"POST", "/api/channels">["transport"];
    await api("POST", "/api/channels", { body: { name, transport, config } }).catch((error: Error) => {
      for (const field of fields)
        error.message = error.message.replaceAll(`"config.${field.name}"`, `“${field.label}”`);
      throw error;
    });
    if (form && !form.isScratch && !channel) onNewBot?.(name);
  }

  return (
    <FormDialog
      title={channel ? `Change ${channel.name}` : "Add a channel"}
      submit="Save"
      replaces={
        replaced.length > 0 && `the ${replaced.map(({ label }) => label.toLowerCase()).join(" and ")} of ${values.name}`
      }
      action={save}
      onClose={onClose}
    >
      {!channel && (
        <>
          <Field label="Name" hint="Letters, digits, - and _.">
            <input required {...VERBATIM} {...bind("name")} />
          </Field>
          <Field label="Kind">
            <Select options={kinds} {...bind("transport")} />
          </Field>
        </>
      )}
      {fields.map((field) => (
        <Field
          key={field.name}
          label={field.label}
          hint={isStored(field) ? "Leave it empty to keep the stored one." : field.hint}
        >
          <input
            type={field.kind === "secret" ? "password" : field.kind}
            required={field.isRequired && !isStored(field)}
            placeholder={field.placeholder}
            {...VERBATIM}
            {...typed.bind(field.name)}
          />
        </Field>
      ))}
      {isInVault && vaults.length > 1 && (
        <Field label="Vault" hint="Whoever can write to it can talk in this channel.">
          <Select options={vaults} {...bind("vault")} />
        </Field>
      )}
      <Field label="Who answers it">
        <Select options={agents} none="Whichever agent lists it" {...bind("agent")} />
      </Field>
    </FormDialog>
  );
}
