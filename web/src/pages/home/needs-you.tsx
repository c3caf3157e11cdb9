import { Link } from "@tanstack/react-router";
import type { Def, ListedChannel } from "../../../../src/http/api/shapes.ts";

import { useApi } from "../../api/hooks.ts";
import { Findings } from "../../ui/findings.tsx";
import { Item, Remark } from "../../ui/items.tsx";
import { Badge } from "../../ui/status.tsx";
import { LapsedSignInItem } from "../agents/mcp-sign-in.tsx";
import {
  hasLostAgent,
  LIVE,
  nameOf,
  useApprovals,
  useChannels,
  useDefs,
  useHolds,
  useJobs,
  useMcpServers,
  useVaults,
} from "../agents/queries.ts";
import { labelOf } from "../agents/reach-words.ts";
import { ImportedJobItem } from "../agents/schedules.tsx";
import { BotAccessButton } from "../config/bot-access.tsx";
import { MendButton } from "../config/channels.tsx";
import { useBackups } from "../config/upkeep.tsx";
import { VaultItem } from "../config/vaults.tsx";
import { UnattendedItem } from "../sessions/unattended.tsx";
import { UnreadableSecretItem } from "./unreadable-secret.tsx";
import { ApprovalItem, HoldItem, useFailureItems, Waiting } from "./waiting.tsx";

/** All that will not go on without the owner. */
export function NeedsYou() {
  const queries = [useApprovals(), useHolds(), useDefs()] as const;
  const [{ data: asking }, { data: held }, { data: defined }] = queries;
  const failed = useFailureItems();
  const channels = useChannels().data?.channels ?? [];
  const vaults = useVaults().data?.vaults ?? [];
  const unattended = useApi("/api/sessions", LIVE).data?.unattended ?? [];
  const secrets = useApi("/api/credentials/unreadable", LIVE).data?.secrets ?? [];
  const lapsed = useMcpServers().data?.servers.filter(({ problem }) => problem) ?? [];
  const imported = useJobs().data?.jobs.filter(({ awaitsOwner }) => awaitsOwner) ?? [];
  const storage = useBackups().data?.findings.filter(({ status }) => status !== "ok") ?? [];
  const upgrade = useApi("/api/version", { refetchInterval: 60_000 }).data?.findings.find(
    ({ status }) => status !== "ok",
  );
  const error = [...queries, failed].find((query) => query.error)?.error;
  if (!asking || !held || !defined || !failed.items) return <Waiting error={error} />;

  const items = [
    ...storage.map((finding) => (
      <Item key={finding.check} title={finding.check === "database" ? "The database" : "Daily backups"}>
        <Findings findings={[finding]} />
      </Item>
    )),
    ...(upgrade
      ? [
          <Item key="version" title="Tandem’s version">
            <Findings findings={[upgrade]} />
          </Item>,
        ]
      : []),
    ...secrets.map((secret) => <UnreadableSecretItem key={secret.problem} secret={secret} />),
    ...lapsed.map((server) => <LapsedSignInItem key={`mcp ${server.agent} ${server.name}`} server={server} />),
    ...asking.approvals.map((approval) => <ApprovalItem key={approval.id} approval={approval} />),
    ...held.holds.map((hold) => <HoldItem key={`${hold.channel} ${hold.reason}`} hold={hold} />),
    ...unattended
      .filter((waiting) => !channels.some((channel) => channel.name === waiting.channel && hasLostAgent(channel)))
      .map((waiting) => <UnattendedItem key={`session ${waiting.channel}`} {...waiting} />),
    ...channels
      .filter((channel) => troublesOf(channel).length > 0)
      .map((channel) => <ChannelItem key={channel.name} channel={channel} />),
    ...vaults
      .filter(({ state }) => state === "down")
      .map((vault) => <VaultItem key={`vault ${vault.vault}`} vault={vault} />),
    ...defined.defs.filter(({ status }) => status !== "enabled").map((def) => <DefItem key={def.noteId} def={def} />),
    ...imported.map((job) => <ImportedJobItem key={`job ${job.id}`} job={job} />),
    ...failed.items,
  ];
  return <Waiting items={items} error={error} />;
}

const troublesOf = ({ findings = [] }: ListedChannel) =>
  findings.filter(({ status, check }) => status === "fail" || check.startsWith("pairing"));

function ChannelItem({ channel }: { channel: ListedChannel }) {
  const actions = (
    <>
      <MendButton channel={channel} />
      {channel.isBot && <BotAccessButton channel={channel.name} />}
    </>
  );
  return (
    <Item title={`The channel ${channel.name}`} actions={actions}>
      <Findings findings={troublesOf(channel)} />
    </Item>
  );
}

function DefItem({ def }: { def: Def }) {
  const isPending = def.status === "pending";
  const verb = isPending ? "Review" : "Mend";
  return (
    <Item
      title={
        <>
          {isPending ? <Badge tone="warn">Change</Badge> : <Badge tone="bad">Invalid</Badge>}
          {isPending ? `A change to ${nameOf(def)} needs your approval` : `The note of ${nameOf(def)} has a mistake`}
        </>
      }
      actions={
        <Link
          className="button small"
          to="/agents/$noteId"
          params={{ noteId: def.noteId }}
          aria-label={`${verb} ${nameOf(def)}`}
        >
          {verb}
        </Link>
      }
    >
      <p className="soft small">{isPending ? def.pending.map(labelOf).join(" · ") : <Remark text={def.reason} />}</p>
    </Item>
  );
}
