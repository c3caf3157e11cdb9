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
import { hasLostAgent, useChannels, useVaultNames } from "../agents/queries.ts";
import { SessionsLink } from "../sessions/link.tsx";
import { BotAccess, BotAccessButton } from "./bot-access.tsx";

const KINDS = { vault: "Notes in a vault", telegram: "A Telegram bot", "http-ui": "A scratch channel (http-ui)" };

const isOwn = ({ name, agent }: ListedChannel) => name === agent;

export function Channels() {
  const [editing, setEditing] = useState<{ channel?: ListedChannel }>();
  const [newBot, setNewBot] = useState<string>();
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
          {transport === "telegram" && <BotAccessButton channel={name} />}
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
  /** The stored token cannot be read, so a new one is needed and replaces nothing. */
  isTokenLost?: boolean;
  onNewBot?(name: string): void;
  onClose(): void;
}

export function ChannelDialog({ channel, all, isTokenLost, onNewBot, onClose }: ChannelDialogProps) {
  const agents = all.filter(isOwn).map(({ name }) => name);
  const { values, bind, isChanged } = useChanges({
    name: channel?.name ?? "",
    agent: (channel ? channel.agent : agents[0]) ?? "",
    transport: channel?.transport ?? "vault",
    vault: channel?.vault ?? "default",
    token: "",
    apiRoot: String(channel?.config?.apiRoot ?? ""),
  });
  const vaults = useVaultNames();
  const isInVault = values.transport === "vault";
  const isBot = values.transport === "telegram";
  const hasToken = isBot && channel !== undefined && !isTokenLost;

  async function save() {
    if (channel && !isChanged && !hasLostAgent(channel)) return;
    const name = values.name.trim();
    // The route would change that channel without a word.
    if (!channel && all.some((other) => other.name === name))
      throw new Error(`There is already a channel named ${name}. Choose another name.`);
    const bot = isBot && { token: values.token || undefined, apiRoot: values.apiRoot.trim() || undefined };
    const config = {
      agent: values.agent || undefined,
      ...bot,
      ...(isInVault && values.vault !== channel?.vault && { vault: values.vault }),
    };
    const transport = values.transport as Body<"POST", "/api/channels">["transport"];
    await api("POST", "/api/channels", { body: { name, transport, config } });
    if (isBot && !channel) onNewBot?.(name);
  }

  return (
    <FormDialog
      title={channel ? `Change ${channel.name}` : "Add a channel"}
      submit="Save"
      replaces={hasToken && values.token !== "" && `the token of ${values.name}`}
      action={save}
      onClose={onClose}
    >
      {!channel && (
        <>
          <Field label="Name" hint="Letters, digits, - and _.">
            <input required {...VERBATIM} {...bind("name")} />
          </Field>
          <Field label="Kind">
            <Select options={KINDS} {...bind("transport")} />
          </Field>
        </>
      )}
      {isBot && (
        <>
          <Field
            label="Bot token"
            hint={
              hasToken
                ? "Leave it empty to keep the stored one."
                : "In Telegram, send /newbot to @BotFather, and paste what it gives you."
            }
          >
            <input type="password" required={!hasToken} {...VERBATIM} {...bind("token")} />
          </Field>
          <Field label="Bot API server" hint="Only if you run your own.">
            <input type="url" placeholder="https://api.telegram.org" {...VERBATIM} {...bind("apiRoot")} />
          </Field>
        </>
      )}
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
