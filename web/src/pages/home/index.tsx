import "./home.css";
import { Link } from "@tanstack/react-router";
import type { ListedChannel } from "../../../../src/http/api/shapes.ts";
import { useApi } from "../../api/hooks.ts";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";
import { AgentItem } from "../agents/agent-item.tsx";
import { useFirstAgent } from "../agents/first-agent.ts";
import { hasLostAgent, LIVE, useChannels, useDefs, useHolds, useJobs } from "../agents/queries.ts";
import { Budget } from "../people/budget.tsx";
import { isActive, usePeople } from "../people/queries.ts";
import { NeedsYou } from "./needs-you.tsx";
import { Nodes } from "./nodes.tsx";
import { DAYS, SpendChart } from "./spend-chart.tsx";

const RUNS_SHOWN = 5;

export function HomePage() {
  return (
    <Page title="Home">
      <NeedsYou />
      <Agents />
      <Channels />
      <Nodes />
      <div className="home-pair">
        <ComingUp />
        <Spend />
      </div>
      <SpendByPerson />
    </Page>
  );
}

function Agents() {
  const isFirstRun = useApi("/api/threads", { query: { limit: 1 } }).data?.threads.length === 0;
  return (
    <Card
      title="Agents"
      actions={
        <Link className="button small" to="/agents/new">
          New agent
        </Link>
      }
    >
      {isFirstRun && <FirstGrant />}
      <Loaded query={useDefs()}>
        {({ defs }) => (
          <Items empty="There is no agent yet.">
            {defs.map((def) => (
              <AgentItem key={def.noteId} def={def} />
            ))}
          </Items>
        )}
      </Loaded>
    </Card>
  );
}

/** With a key from the environment there is no welcome page, so Home says this until the first conversation. */
function FirstGrant() {
  const first = useFirstAgent();
  return (
    first && (
      <p>
        The agent {first.name} is ready for you. {first.notes}
      </p>
    )
  );
}

function Answerer({ channel }: { channel: ListedChannel }) {
  if (channel.agent) return <Badge tone="good">{channel.agent} answers</Badge>;
  return hasLostAgent(channel) ? <Badge tone="bad">No agent</Badge> : <Badge>For an attached session</Badge>;
}

/** An agent's own channel is not listed again. */
function Channels() {
  const channels = useChannels().data?.channels.filter(({ name, agent }) => name !== agent);
  const holds = useHolds().data?.holds ?? [];
  if (!channels?.length) return null;
  return (
    <Card title="Channels">
      <Items>
        {channels.map((channel) => (
          <Item
            key={channel.name}
            title={
              <>
                <Link to="/chat/$channel" params={{ channel: channel.name }}>
                  {channel.name}
                </Link>
                <Answerer channel={channel} />
                {holds.some((hold) => hold.channel === channel.name) && <Badge tone="warn">Held</Badge>}
              </>
            }
          />
        ))}
      </Items>
    </Card>
  );
}

function ComingUp() {
  return (
    <Card title="Coming up">
      <Loaded query={useJobs()}>
        {({ jobs }) => (
          <Items empty="Nothing is scheduled. Add one under Schedules, or ask an agent to remind you.">
            {jobs
              .flatMap((job) => (job.nextRunAt ? { ...job, at: job.nextRunAt } : []))
              .sort((one, other) => one.at.localeCompare(other.at))
              .slice(0, RUNS_SHOWN)
              .map(({ id, at, channel, name, message, words }) => (
                <Item
                  key={id}
                  title={
                    <>
                      <Time at={at} /> <Badge>{channel}</Badge>
                    </>
                  }
                >
                  <p className="one-line">{name ?? message}</p>
                  <p className="soft small">{words}</p>
                </Item>
              ))}
          </Items>
        )}
      </Loaded>
    </Card>
  );
}

function Spend() {
  return (
    <Card title="Spend">
      <Loaded query={useApi("/api/usage", { query: { days: DAYS }, ...LIVE })}>
        {(spend) =>
          spend.usage.length > 0 ? <SpendChart {...spend} /> : <p className="soft">Nothing in the last {DAYS} days.</p>
        }
      </Loaded>
    </Card>
  );
}

function SpendByPerson() {
  const { people = [], groups = [] } = usePeople().data ?? {};
  const all = [...people, ...groups].filter(isActive);
  if (all.length < 2) return null;
  return (
    <Card
      title="Today by person"
      actions={
        <Link className="button small" to="/people">
          Set budgets
        </Link>
      }
    >
      <Items>
        {all.map((person) => (
          <Item key={person.id} title={person.name}>
            <Budget person={person} />
          </Item>
        ))}
      </Items>
    </Card>
  );
}
