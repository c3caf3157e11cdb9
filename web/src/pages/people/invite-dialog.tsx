import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { ListedPerson } from "../../../../src/core/person.ts";
import { api } from "../../api/client.ts";
import { Button } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Select } from "../../ui/form.tsx";
import { Failure } from "../../ui/status.tsx";
import { useChannels, useTransports } from "../agents/queries.ts";
import { InvitationLink } from "./invitation-link.tsx";
import { BotReach, ReachPreview } from "./reach-preview.tsx";

export function InviteDialog({ person, onClose }: { person: ListedPerson; onClose(): void }) {
  const { id, name, role, agents, sharedTags } = person;
  const [channel, setChannel] = useState("");
  const transports = useTransports();
  const bots = (useChannels().data?.channels ?? []).flatMap((bot) => {
    const transport = transports.find((one) => one.name === bot.transport && bot.hasInvitations);
    return transport ? [[bot.name, `Pairs a ${transport.service} account with ${bot.name}`]] : [];
  });
  const invite = useMutation({
    mutationFn: () =>
      api("POST", "/api/people/{person}/invitations", {
        path: { person: id },
        body: { channel: channel || undefined },
      }),
  });
  return (
    <Dialog title={`Invite ${name}`} onClose={onClose}>
      <Field label="A link that" hint={`Whoever opens it first becomes ${name}, so send it to them alone.`}>
        <Select
          options={Object.fromEntries(bots)}
          none="Signs in a browser"
          value={channel}
          onChange={({ target }) => {
            setChannel(target.value);
            invite.reset();
          }}
        />
      </Field>
      {channel ? (
        <BotReach channel={channel} person={person} />
      ) : (
        <ReachPreview role={role === "owner" ? role : "member"} agents={agents} sharedTags={sharedTags} />
      )}
      {invite.data && <InvitationLink {...invite.data} />}
      <Failure error={invite.error} />
      <div className="row dialog-actions">
        <Button onClick={onClose}>{invite.data ? "Done" : "Not now"}</Button>
        <Button variant={invite.data ? undefined : "primary"} busy={invite.isPending} onClick={() => invite.mutate()}>
          {invite.data ? "Make another link" : "Make the link"}
        </Button>
      </div>
    </Dialog>
  );
}
