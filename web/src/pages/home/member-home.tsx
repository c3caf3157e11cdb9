import { Link } from "@tanstack/react-router";
import type { UsableChannel } from "../../../../src/core/person.ts";
import { useApi } from "../../api/hooks.ts";
import { ME } from "../../api/viewer.ts";
import { Item, Items } from "../../ui/items.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";
import { LIVE, useApprovals, useHolds } from "../agents/queries.ts";
import { Budget } from "../people/budget.tsx";
import { ApprovalItem, HoldItem, useFailureItems, Waiting } from "./waiting.tsx";

export function MemberHome() {
  const me = useApi(ME, LIVE);
  return (
    <Page title="Home" lead={me.data && `You are signed in as ${me.data.person.name}.`}>
      <WaitsForMember />
      <Loaded query={me}>
        {({ person, channels }) => (
          <>
            <div className="home-pair">
              <Card title="Your spend">
                <Budget person={person} />
              </Card>
              <Card title="Who can see what">
                <p>
                  Other people here cannot see your conversations, notes or schedules. The owner runs this machine, and
                  can read what it stores.
                </p>
              </Card>
            </div>
            <Card title="Your agents">
              <Items empty="No agent is shared with you yet. Ask the owner.">
                {channels.map((channel) => (
                  <ChannelItem key={channel.name} {...channel} />
                ))}
              </Items>
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function WaitsForMember() {
  const [asking, held, failed] = [useApprovals(), useHolds(), useFailureItems()];
  const items = asking.data &&
    held.data &&
    failed.items && [
      ...asking.data.approvals.map((approval) => <ApprovalItem key={approval.id} approval={approval} />),
      ...held.data.holds.map((hold) => (
        <HoldItem key={`${hold.channel} ${hold.reason}`} hold={hold} actions={<ChatLink channel={hold.channel} />} />
      )),
      ...failed.items,
    ];
  return <Waiting items={items} error={asking.error ?? held.error ?? failed.error} />;
}

function ChannelItem({ name, agent, isBot, isShared, canWrite }: UsableChannel) {
  return (
    <Item
      title={
        <>
          {name}
          {isShared && <Badge tone="warn">Shared memory</Badge>}
          {!canWrite && <Badge>Read-only</Badge>}
        </>
      }
      actions={<ChatLink channel={name} />}
    >
      {isBot && <p className="soft small">Your chat with this bot{agent && `, which ${agent} answers`}.</p>}
      {isShared && (
        <p className="soft small">Its memory and files are common to all who use it, so tell it nothing private.</p>
      )}
    </Item>
  );
}

function ChatLink({ channel }: { channel: string }) {
  return (
    <Link className="button small" to="/chat/$channel" params={{ channel }} aria-label={`Chat with ${channel}`}>
      Chat
    </Link>
  );
}
