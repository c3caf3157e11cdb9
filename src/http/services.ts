import type { Authoring } from "../agents/authoring.ts";
import type { Definitions } from "../agents/definitions.ts";
import type { AgentFolders } from "../agents/identity/folders.ts";
import type { Identities } from "../agents/identity/identities.ts";
import type { Preferences } from "../agents/preferences.ts";
import type { Push } from "../alerts/push.ts";
import type { Answering } from "../approvals/answering.ts";
import type { Approvals } from "../approvals/approvals.ts";
import type { Attached } from "../attached/attached.ts";
import type { Clients } from "../auth/oauth/clients.ts";
import type { Issuer } from "../auth/oauth/issuer.ts";
import type { Password } from "../auth/password.ts";
import type { Tokens } from "../auth/tokens.ts";
import type { Channels } from "../channels/admin.ts";
import type { ChannelRuntime } from "../channels/channel-runtime.ts";
import type { Accept } from "../conversations/accept.ts";
import type { Control } from "../conversations/control.ts";
import type { History } from "../conversations/history.ts";
import type { Finding } from "../core/finding.ts";
import type { Log } from "../core/log.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { NodeLoad } from "../core/ports/cluster.ts";
import type { HubIssuer } from "../core/ports/hub.ts";
import type { Parachute } from "../core/ports/parachute.ts";
import type { Revocations } from "../core/ports/revocation.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { PeopleAdmin } from "../membership/admin.ts";
import type { ChatAccess } from "../membership/chat-access.ts";
import type { Removal } from "../membership/removal.ts";
import type { Withdrawal } from "../membership/withdrawal.ts";
import type { Memory } from "../memory/memory.ts";
import type { DiskUse } from "../operations/disk-usage.ts";
import type { LogPage, LogQuery } from "../operations/log-file.ts";
import type { Operations } from "../operations/operations.ts";
import type { SessionImporter } from "../own-setup/import-session.ts";
import type { OwnSetup } from "../own-setup/own-setup.ts";
import type { Previews } from "../preview/previews.ts";
import type { McpServers } from "../remote-mcp/mcp-servers.ts";
import type { Review } from "../review/review.ts";
import type { Jobs } from "../schedules/jobs.ts";
import type { Speech } from "../speech/speech.ts";
import type { Terminals } from "../terminals/terminals.ts";
import type { Holds } from "../turns/holds.ts";
import type { ThreadManager } from "../turns/manage-threads.ts";
import type { OpenChat } from "../turns/warm-up.ts";
import type { VaultCallers } from "../vault/callers.ts";
import type { VaultRegistry } from "../vault/registry.ts";
import type { createSearch } from "../vault/sync/search.ts";
import type { Transfer } from "../vault/transfer/transfer.ts";

/** What a group of routes may use. It has nothing else, and no database of its own. */
export type Uses<Name extends keyof Services> = Pick<Services, Name>;

/** All that some route uses. */
export interface Services {
  version: string;
  demo: boolean;
  /** Where a proxy serves the daemon, if one does. */
  publicUrl?: URL;
  /** The address that it listens on besides loopback, if any. */
  host?: string;
  /** The admin token that `tandem` commands use. It lasts as long as this process. */
  commandToken: string;
  /** Tells this install's cookie from that of another on the same machine, since cookies ignore ports. */
  installId: string;
  log: Log;
  password: Password;
  bus: Bus;
  tokens: Tokens;
  clients: Clients;
  revocations: Revocations;
  /** Loads the OAuth issuer on first use. */
  issuer(): Promise<Issuer>;
  hub?: HubIssuer;
  definitions: Definitions;
  authoring: Authoring;
  identities: Identities;
  agentFolders: AgentFolders;
  memory: Memory;
  previews: Previews;
  review: Review;
  ownSetup: OwnSetup;
  sessionImporter: SessionImporter;
  channels: Channels;
  credentials: Credentials;
  mcpServers: McpServers;
  speech: Speech;
  push: Push;
  preferences: Preferences;
  people: PeopleAdmin;
  removal: Removal;
  withdrawal: Withdrawal;
  chatAccess: ChatAccess;
  jobs: Jobs;
  accept: Accept;
  control: Control;
  history: History;
  threads: ThreadManager;
  holds: Holds;
  approvals: Approvals;
  answering: Answering;
  attached: Attached;
  channelRuntime: ChannelRuntime;
  terminals: Terminals;
  nodes: { list(): Promise<NodeLoad[]>; forget(name: string): Promise<void> };
  search: ReturnType<typeof createSearch>;
  warmUp(chat: OpenChat): Promise<void>;
  dryRun(channel: string): Promise<Finding[]>;
  /** Ends an agent's processes, so that its next turns start new ones. */
  restartAgent(definitionId: string): Promise<void>;
  vaultCallers: VaultCallers;
  vaults: VaultRegistry;
  operations: Operations;
  diskUsage(): Promise<DiskUse[]>;
  readLog(query: LogQuery): Promise<LogPage>;
  transfer: Transfer;
  parachute: Parachute;
  /** Resolves once every note written so far has been taken in. */
  caughtUp(): Promise<void>;
  privateWorkspace(definitionId: string): string;
  missingPrograms(): string[];
  doctor(): Promise<Finding[]>;
  /** Whether Tandem has been upgraded since the daemon started. */
  checkVersion(): Finding;
}
