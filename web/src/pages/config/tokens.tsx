import { useState } from "react";
import { MEMBER_SCOPES, type Principal } from "../../../../src/core/principal.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { CopyButton } from "../../ui/copy-button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Checks, FormDialog, Select, tagsIn, VERBATIM } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Loaded, Notice } from "../../ui/status.tsx";
import { useChannelNames } from "../agents/queries.ts";
import { useActivePeople } from "../people/queries.ts";
import { SCOPES, scopeWords } from "./scopes.ts";

type Token = Principal & { id: string; name?: string; created_at: string; expires_at: string };
type Made = { id: string; token: string };

const MEMBERS_SCOPES = [...MEMBER_SCOPES, "vault:default:read"];

const LIFETIMES = { 1: "A day", 30: "30 days", 90: "90 days", 365: "A year", 3650: "Ten years" };

export function Tokens() {
  const [isMaking, setMaking] = useState(false);
  const [made, setMade] = useState<Made>();
  return (
    <Card title="Tokens" actions={<Button onClick={() => setMaking(true)}>Make a token</Button>}>
      <Loaded query={useApi("/api/tokens")}>
        {({ tokens }) => (
          <Items empty="None yet. A token lets a script or another program use Tandem.">
            {tokens.toReversed().map((token) => (
              <TokenItem key={token.id} {...token} secret={made?.id === token.id ? made.token : undefined} />
            ))}
          </Items>
        )}
      </Loaded>
      {isMaking && <TokenDialog onMade={setMade} onClose={() => setMaking(false)} />}
    </Card>
  );
}

function TokenItem({
  id,
  name,
  scopes,
  person,
  channel,
  scopedTags,
  created_at,
  expires_at,
  secret,
}: Token & { secret?: string }) {
  return (
    <Item
      title={
        <>
          {name ?? scopeWords(scopes)} {person && <Badge>{person}</Badge>}
        </>
      }
      actions={
        <ConfirmButton
          small
          aria-label={`Revoke ${name ?? id}`}
          title={`Revoke the token ${name ?? id}?`}
          detail="Whatever uses it is locked out at once."
          confirm="Revoke"
          action={() => api("DELETE", "/api/tokens/{id}", { path: { id } })}
        >
          Revoke
        </ConfirmButton>
      }
    >
      <p className="soft small">
        {name ? scopeWords(scopes) : <code>{id}</code>} · From <Time at={created_at} /> until <Time at={expires_at} />
        {channel && ` · Only the channel ${channel}`}
        {scopedTags && ` · Only notes tagged ${scopedTags.join(" or ")}`}
      </p>
      {secret && (
        <Notice tone="good">
          Copy it now. It is shown this once.
          <div className="row">
            <code>{secret}</code>
            <CopyButton text={secret} label="Copy the token" />
          </div>
        </Notice>
      )}
    </Item>
  );
}

function TokenDialog({ onMade, onClose }: { onMade(made: Made): void; onClose(): void }) {
  const { values, bind, set } = useChanges({
    name: "",
    scopes: ["agent:read", "agent:send"],
    person: "",
    channel: "",
    tags: "",
    days: "90",
  });
  const people = useActivePeople();
  const isMembers = people.find(({ id }) => id === values.person)?.role === "member";
  const offered = Object.entries(SCOPES).filter(([scope]) => !isMembers || MEMBERS_SCOPES.includes(scope));
  const scopes = values.scopes.filter((scope) => offered.some(([one]) => one === scope));

  async function make() {
    if (scopes.length === 0) throw new Error("Tick at least one thing that the token may do.");
    const tags = tagsIn(values.tags);
    const request = {
      name: values.name.trim() || undefined,
      scope: scopes.join(" "),
      person: values.person || undefined,
      channel: values.channel || undefined,
      scoped_tags: tags.length > 0 ? tags : undefined,
      ttlSeconds: Number(values.days) * 24 * 3600,
    };
    onMade(await api("POST", "/api/tokens", { body: request }));
  }

  return (
    <FormDialog title="Make a token" submit="Make" action={make} onClose={onClose}>
      <Field label="Name" hint="To tell it from the others.">
        <input maxLength={200} placeholder="Optional" autoComplete="off" {...bind("name")} />
      </Field>
      {people.length > 1 && (
        <Field label="For" hint="A person’s token reaches only what is theirs, and ends when they are removed.">
          <Select
            options={Object.fromEntries(people.map(({ id, name }) => [id, name]))}
            none="No one in particular"
            {...bind("person")}
          />
        </Field>
      )}
      <Checks
        legend="It may"
        options={Object.fromEntries(offered)}
        value={scopes}
        onChange={(scopes) => set("scopes", scopes)}
      />
      <div className="columns">
        <Field label="Only this channel">
          <Select options={useChannelNames()} none="Any channel" {...bind("channel")} />
        </Field>
        <Field label="Good for">
          <Select options={LIFETIMES} {...bind("days")} />
        </Field>
      </div>
      <Field label="Only notes with these tags" hint="Parted by commas.">
        <input placeholder="Any note" {...VERBATIM} {...bind("tags")} />
      </Field>
    </FormDialog>
  );
}
