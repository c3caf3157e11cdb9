import type { NodeLoad } from "../../../../src/core/ports/cluster.ts";
import type { VaultStatus } from "../../../../src/core/ports/vaults.ts";
import type { Def, DefToEdit, Hold, Job, ListedChannel, PendingApproval } from "../../../../src/http/api/shapes.ts";
import { useApi } from "../../api/hooks.ts";

/** A definition's fields in the form, where an amount is text while it is being typed. */
export type Fields = Omit<DefToEdit["fields"], "dailyBudgetUsd"> & { dailyBudgetUsd?: number | string };

export const LIVE = { refetchInterval: 3000 };

export const useDefs = () => useApi<{ defs: Def[] }>("/api/agent-defs", LIVE);
export const useActivity = () => useApi<{ agents: { name: string; status: string }[] }>("/api/agents", LIVE);
export const useChannels = () => useApi<{ channels: ListedChannel[] }>("/api/channels", LIVE);
export const useVaults = () => useApi<{ vaults: VaultStatus[] }>("/api/agent-vaults", LIVE);
export const useHolds = () => useApi<{ holds: Hold[] }>("/api/holds", LIVE);
export const useApprovals = () => useApi<{ approvals: PendingApproval[] }>("/api/approvals", LIVE);
export const useJobs = () => useApi<{ jobs: Job[] }>("/api/jobs", LIVE);
export const useCredentials = () => useApi<{ defaultSet: boolean; channels: string[] }>("/api/credentials/claude");

export const useNodes = () => useApi<{ nodes: NodeLoad[] }>("/api/nodes", LIVE).data?.nodes ?? [];
export const useVaultNames = () => useVaults().data?.vaults.map(({ vault }) => vault) ?? [];
export const useChannelNames = () => useChannels().data?.channels.map(({ name }) => name) ?? [];

/** Whether a channel is assigned to an agent that has been removed. */
export const hasLostAgent = ({ name, findings = [] }: ListedChannel) =>
  findings.some(({ check }) => check === `agent of ${name}`);

/** An invalid note may ask for no name at all. */
export const nameOf = ({ name }: Def) => name || "Unnamed agent";
