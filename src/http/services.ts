import type { Authoring } from "../agents/authoring.ts";
import type { Definitions } from "../agents/definitions.ts";
import type { AgentFolders } from "../agents/identity/folders.ts";
import type { Identities } from "../agents/identity/identities.ts";
import type { Preferences } from "../agents/preferences.ts";
import type { Clients } from "../auth/oauth/clients.ts";
import type { Issuer } from "../auth/oauth/issuer.ts";
import type { Password } from "../auth/password.ts";
import type { Tokens } from "../auth/tokens.ts";
import type { Channels } from "../channels/admin.ts";
import type { Finding } from "../core/finding.ts";
import type { Log } from "../core/log.ts";
import type { ChannelEndpoint } from "../core/ports/attached.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { HubIssuer } from "../core/ports/hub.ts";
import type { Operations } from "../core/ports/operations.ts";
import type { Parachute } from "../core/ports/parachute.ts";
import type { Revocations } from "../core/ports/revocation.ts";
import type { Transfer } from "../core/ports/transfer.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Threads } from "../daemon/messaging.ts";
import type { Jobs } from "../schedules/jobs.ts";
import type { VaultRegistry } from "../vault/registry.ts";
import type { VaultRoutesDeps } from "./vault/routes.ts";

/** All that the routes call. They have no database of their own. */
export interface Services extends VaultRoutesDeps {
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
  channels: Channels;
  credentials: Credentials;
  preferences: Preferences;
  jobs: Jobs;
  threads: Threads;
  vaults: VaultRegistry;
  operations: Operations;
  transfer: Transfer;
  parachute: Parachute;
  /** Resolves once every note written so far has been taken in. */
  caughtUp(): Promise<void>;
  serveChannelMcp(endpoint: ChannelEndpoint, request: Request): Promise<Response>;
  privateWorkspace(definitionId: string): string;
  missingPrograms(): string[];
  doctor(): Promise<Finding[]>;
}
