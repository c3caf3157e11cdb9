import { useState } from "react";
import type { AccessRules, Invitation } from "../../../../src/core/ports/access.ts";
import { api } from "../../api/client.ts";
import { useAction, useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Findings } from "../../ui/findings.tsx";
import { ActionButton, Check, Form, Select, VERBATIM } from "../../ui/form.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Badge, Failure, Loaded } from "../../ui/status.tsx";
import { LIVE, useBotTransport, useChannels } from "../agents/queries.ts";
import { InvitationLink } from "../people/invitation-link.tsx";
import { RoleBadge } from "../people/role-badge.tsx";
import { type Admission, AdmitDialog } from "./admit-dialog.tsx";

const SILENT_POLICIES = { allowlist: "Gets no answer", disabled: "Nobody at all is admitted" };
const POLICIES = { pairing: "Gets a pairing code", ...SILENT_POLICIES };

type Policy = keyof typeof POLICIES;
type Entry = AccessRules["people"][number];

const ACCESS = "/api/channels/{channel}/access";
const ENTRY = "/api/channels/{channel}/access/{id}";
const nameOf = ({ id, name, person }: Entry) => person?.name ?? name ?? id;

export function BotAccessButton({ channel }: { channel: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button small aria-label={`Who may use it: ${channel}`} onClick={() => setOpen(true)}>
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
  const [admission, ask] = useState<Admission>();
  const setPolicy = useAction((policy: Policy) => api("PATCH", ACCESS, { path: { channel }, body: { policy } }));
  return (
    <Dialog title={`Who may use ${channel}`} onClose={onClose}>
      <Findings findings={findings.filter(({ check }) => !check.startsWith("pairing"))} />
      {query.data?.hasInvitations && <Invite channel={channel} service={form?.service} ask={ask} />}
      <Loaded query={query}>
        {({ policy, people, groups, requests, file, isNextTheOwner }) => (
          <>
            <Items empty={`Nobody is ${form?.ignoresStrangers ? "let in" : "paired"} yet.`}>
              {requests.map((request) => (
                <Request key={request.code} channel={channel} request={request} ask={ask} />
              ))}
              {people.map((person) => (
                <Allowed key={`${person.id} ${person.isFromFile}`} channel={channel} entry={person} />
              ))}
              {groups.map((group) => (
                <Allowed key={`${group.id} ${group.isFromFile}`} channel={channel} entry={group} />
              ))}
            </Items>
            <AllowById channel={channel} hint={form?.idHint} groupPrefix={form?.groupPrefix} ask={ask} />
            <Field label="A stranger who writes" hint={file && `${file} adds to these rules.`}>
              <Select
                options={form?.ignoresStrangers ? SILENT_POLICIES : POLICIES}
                value={form?.ignoresStrangers && policy === "pairing" ? "allowlist" : policy}
                onChange={({ target }) => setPolicy.mutate(target.value as Policy)}
              />
            </Field>
            <Failure error={setPolicy.error} />
            {admission && (
              <AdmitDialog {...admission} {...{ channel, isNextTheOwner }} onClose={() => ask(undefined)} />
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

interface Admitting {
  channel: string;
  /** Has the owner confirm it first. */
  ask(admission: Admission): void;
}

function Invite({ channel, service, ask }: Admitting & { service?: string }) {
  const [invitation, setInvitation] = useState<Invitation>();
  const admit = async (person?: string) =>
    setInvitation(await api("POST", "/api/channels/{channel}/invitations", { path: { channel }, body: { person } }));
  return (
    <>
      <div className="row">
        {invitation && (
          <a className="button primary" href={invitation.url} target="_blank" rel="noreferrer">
            Open in {service}
          </a>
        )}
        <Button
          variant={invitation ? undefined : "primary"}
          onClick={() => ask({ title: "Make a pairing link", submit: "Make the link", admit })}
        >
          {invitation ? "Make another link" : "Make a pairing link"}
        </Button>
      </div>
      {invitation && <InvitationLink {...invitation} />}
    </>
  );
}

function Request({ channel, request, ask }: Admitting & { request: AccessRules["requests"][number] }) {
  const { code, id, name, isGroup } = request;
  const decide = (decision: "allow" | "deny") => (person?: string) =>
    api("POST", "/api/channels/{channel}/pairings/{code}", { path: { channel, code }, body: { decision, person } });
  const admission = { title: `Let ${name} in`, submit: "Let in", account: id, isGroup, admit: decide("allow") };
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
          <Button small aria-label={`Allow ${name}`} onClick={() => ask(admission)}>
            Allow
          </Button>
          <ActionButton small aria-label={`Deny ${name}`} action={() => decide("deny")()}>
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

function Allowed({ channel, entry }: { channel: string; entry: Entry | AccessRules["groups"][number] }) {
  const path = { channel, id: entry.id };
  const change = useAction((requireMention: boolean) => api("PUT", ENTRY, { path, body: { requireMention } }));
  const members = "allowFrom" in entry && (entry.allowFrom.join(", ") || "any member");
  const facts = [
    members ? `Group ${entry.id}, for ${members}.` : `Account ${entry.id}.`,
    entry.name && entry.name !== nameOf(entry) && `Goes by ${entry.name} there.`,
    entry.isFromFile && "Listed in the access file.",
  ];
  return (
    <Item
      title={
        <>
          {nameOf(entry)}
          {entry.person && <RoleBadge role={entry.person.role} />}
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

function AllowById({ channel, hint, groupPrefix, ask }: Admitting & { hint?: string; groupPrefix?: string }) {
  const [id, setId] = useState("");
  const [members, setMembers] = useState("");
  const isGroup = groupPrefix !== undefined && id.trim().startsWith(groupPrefix);
  const allowFrom = isGroup ? members.split(/[\s,]+/).filter(Boolean) : undefined;
  const account = id.trim();
  async function admit(person?: string) {
    await api("PUT", ENTRY, { path: { channel, id: account }, body: { allowFrom, person } });
    setId("");
  }
  return (
    <Form onSubmit={() => ask({ title: `Let ${account} in`, submit: "Let in", account, isGroup, admit })}>
      <Field label="Allow by id" hint={hint}>
        <input required {...VERBATIM} value={id} onChange={({ target }) => setId(target.value)} />
      </Field>
      {isGroup && (
        <Field label="Only these members" hint="Their ids. Leave it empty for every member.">
          <input {...VERBATIM} value={members} onChange={({ target }) => setMembers(target.value)} />
        </Field>
      )}
      {id !== "" && (
        <div className="row">
          <Button type="submit">Allow</Button>
        </div>
      )}
    </Form>
  );
}
