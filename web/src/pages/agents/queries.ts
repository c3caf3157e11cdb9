import type { Def, DefToEdit, ListedChannel } from "../../../../src/http/api/shapes.ts";
import { useApi } from "../../api/hooks.ts";
import { useMember } from "../../api/viewer.ts";

/** A definition's fields in the form, where an amount is text while it is being typed. */
export type Fields = Omit<DefToEdit["fields"], "dailyBudgetUsd"> & { dailyBudgetUsd?: number | string };

export const LIVE = { refetchInterval: 3000 };

export const useDefs = () => useApi("/api/agent-defs", LIVE);
export const useActivity = () => useApi("/api/agents", LIVE);
export const useChannels = () => useApi("/api/channels", LIVE);
export const useVaults = () => useApi("/api/agent-vaults", LIVE);
export const useHolds = () => useApi("/api/holds", LIVE);
export const useApprovals = () => useApi("/api/approvals", LIVE);
export const useJobs = () => useApi("/api/jobs", LIVE);
export const useMcpServers = () => useApi("/api/mcp-servers", LIVE);
export const useCredentials = () => useApi("/api/credentials/claude");

export const useNodes = () => useApi("/api/nodes", LIVE).data?.nodes ?? [];
export const useTransports = () => useApi("/api/transports", { enabled: !useMember() }).data?.transports ?? [];
/** The transport of this name, if it is one with chats and pairing. */
export const useBotTransport = (name?: string) => useTransports().find((one) => one.name === name && !one.isScratch);
export const useVaultNames = () => useVaults().data?.vaults.map(({ vault }) => vault) ?? [];

/** Of all channels or, for a member, of those where they can write. */
export function useChannelNames(): string[] {
  const own = useMember()?.channels.filter(({ canWrite }) => canWrite);
  const all = useApi("/api/channels", { ...LIVE, enabled: !own }).data?.channels;
  return (own ?? all ?? []).map(({ name }) => name);
}

export const isAgentsOwn = ({ name, agent }: ListedChannel) => name === agent;

/** Whether a channel is assigned to an agent that has been removed. */
export const hasLostAgent = ({ name, findings = [] }: ListedChannel) =>
  findings.some(({ check }) => check === `agent of ${name}`);

/** An invalid note may ask for no name at all. */
export const nameOf = ({ name }: Def) => name || "Unnamed agent";
