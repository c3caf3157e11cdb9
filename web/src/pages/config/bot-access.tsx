import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { AccessRules } from "../../../../src/core/ports/access.ts";
import { api } from "../../api/client.ts";
import { useAction, useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { CopyButton } from "../../ui/copy-button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Findings } from "../../ui/findings.tsx";
import { ActionButton, Check, Form, Select, VERBATIM } from "../../ui/form.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Badge, Failure, Loaded } from "../../ui/status.tsx";
import { LIVE, useBotTransport, useChannels } from "../agents/queries.ts";

const POLICIES = {
  pairing: "Gets a pairing code",
  allowlist: "Gets no answer",
  disabled: "Nobody at all is admitted",
};

type Policy = keyof typeof POLICIES;
type Entry = AccessRules["people"][number];

const ACCESS = "/api/channels/{channel}/access";
const ENTRY = "/api/channels/{channel}/access/{id}";
const nameOf = ({ id, name }: Entry) => name ?? id;

export function BotAccessButton({ channel }: { channel: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button small aria-label={`Who may use ${channel}`} onClick={() => setOpen(true)}>
        Who may use it
      </Button>
      {isOpen && <BotAccess channel={channel} onClose={() => setOpen(false)} />}
    </>
  );
}

/** Pairs people with a bot, and says who may write to it. */
export function BotAccess({ channel, onClose }: { channel: string; onClose(): void }) {
  const query = useApi(ACCESS, { path: { channel }, ...LIVE });
  const { findings = [], transport } = useChannels().data?.channels.find(({ name }) => name === channel) ?? {};
  const form = useBotTransport(transport);
  const setPolicy = useAction((policy: Policy) => api("PATCH", ACCESS, { path: { channel }, body: { policy } }));
  return (
    <Dialog title={`Who may use ${channel}`} onClose={onClose}>
      <Findings findings={findings.filter(({ check }) => !check.startsWith("pairing"))} />
      {query.data?.hasInvitations && <Invite channel={channel} service={form?.service} />}
      <Loaded query={query}>
        {({ policy, people, groups, requests, file }) => (
          <>
            <Items empty="Nobody is paired yet.">
              {requests.map((request) => (
                <Request key={request.code} channel={channel} request={request} />
              ))}
              {people.map((person, at) => (
                <Allowed
                  key={`${person.id} ${person.isFromFile}`}
                  channel={channel}
                  entry={person}
                  isOwner={at === 0}
                />
              ))}
              {groups.map((group) => (
                <Allowed key={`${group.id} ${group.isFromFile}`} channel={channel} entry={group} />
              ))}
            </Items>
            <AllowById channel={channel} hint={form?.idHint} groupPrefix={form?.groupPrefix} />
            <Field label="A stranger who writes" hint={file && `${file} adds to these rules.`}>
              <Select
                options={POLICIES}
                value={policy}
                onChange={({ target }) => setPolicy.mutate(target.value as Policy)}
              />
            </Field>
            <Failure error={setPolicy.error} />
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

function Invite({ channel, service }: { channel: string; service?: string }) {
  const invite = useMutation({
    mutationFn: () => api("POST", "/api/channels/{channel}/invitations", { path: { channel } }),
  });
  return (
    <>
      <div className="row">
        {invite.data && (
          <>
            <a className="button primary" href={invite.data.url} target="_blank" rel="noreferrer">
              Open in {service}
            </a>
            <CopyButton text={invite.data.url} label="Copy the link" />
          </>
        )}
        <Button variant={invite.data ? undefined : "primary"} busy={invite.isPending} onClick={() => invite.mutate()}>
          {invite.data ? "Make another link" : "Make a pairing link"}
        </Button>
      </div>
      {invite.data && <p className="soft small">{invite.data.hint}</p>}
      <Failure error={invite.error} />
    </>
  );
}

function Request({ channel, request }: { channel: string; request: AccessRules["requests"][number] }) {
  const { code, id, name, isGroup } = request;
  const decide = (decision: "allow" | "deny") => () =>
    api("POST", "/api/channels/{channel}/pairings/{code}", { path: { channel, code }, body: { decision } });
  return (
    <Item
      title={
        <>
          <Badge tone="warn">Asks</Badge>
          {name}
        </>
      }
      actions={
        <>
          <ActionButton small aria-label={`Allow ${name}`} action={decide("allow")}>
            Allow
          </ActionButton>
          <ActionButton small aria-label={`Deny ${name}`} action={decide("deny")}>
            Deny
          </ActionButton>
        </>
      }
    >
      <p className="soft small">
        {isGroup ? "Group" : "Person"} {id}. Anyone can choose a name, so ask for the code: <code>{code}</code>
      </p>
    </Item>
  );
}

function Allowed(props: { channel: string; entry: Entry | AccessRules["groups"][number]; isOwner?: boolean }) {
  const { channel, entry, isOwner } = props;
  const path = { channel, id: entry.id };
  const change = useAction((requireMention: boolean) => api("PUT", ENTRY, { path, body: { requireMention } }));
  const members = "allowFrom" in entry && (entry.allowFrom.join(", ") || "any member");
  const facts = [
    members ? `Group ${entry.id}, for ${members}.` : `Person ${entry.id}.`,
    isOwner && "Gets what is meant for no other chat.",
    entry.isFromFile && "Listed in the access file.",
  ];
  return (
    <Item
      title={
        <>
          {nameOf(entry)}
          {isOwner && <Badge tone="info">Owner</Badge>}
        </>
      }
      actions={
        !entry.isFromFile && (
          <ActionButton small aria-label={`Revoke ${nameOf(entry)}`} action={() => api("DELETE", ENTRY, { path })}>
            Revoke
          </ActionButton>
        )
      }
    >
      <p className="soft small">{facts.filter(Boolean).join(" ")}</p>
      {"requireMention" in entry && (
        <Check
          checked={change.isPending ? change.variables : entry.requireMention}
          disabled={entry.isFromFile}
          onChange={({ target }) => change.mutate(target.checked)}
        >
          Only when mentioned
        </Check>
      )}
      <Failure error={change.error} />
    </Item>
  );
}

function AllowById({ channel, hint, groupPrefix }: { channel: string; hint?: string; groupPrefix?: string }) {
  const [id, setId] = useState("");
  const [members, setMembers] = useState("");
  const isGroup = groupPrefix !== undefined && id.trim().startsWith(groupPrefix);
  const allowFrom = isGroup ? members.split(/[\s,]+/).filter(Boolean) : undefined;
  const allow = useAction(() => api("PUT", ENTRY, { path: { channel, id: id.trim() }, body: { allowFrom } }));
  return (
    <Form onSubmit={() => allow.mutate(undefined, { onSuccess: () => setId("") })}>
      <Field label="Allow by id" hint={hint}>
        <input required {...VERBATIM} value={id} onChange={({ target }) => setId(target.value)} />
      </Field>
      {isGroup && (
        <Field label="Only these members" hint="Their ids. Leave it empty for every member.">
          <input {...VERBATIM} value={members} onChange={({ target }) => setMembers(target.value)} />
        </Field>
      )}
      <Failure error={allow.error} />
      {id !== "" && (
        <div className="row">
          <Button type="submit" busy={allow.isPending}>
            Allow
          </Button>
        </div>
      )}
    </Form>
  );
}
