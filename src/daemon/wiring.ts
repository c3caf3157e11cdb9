import { randomBytes } from "node:crypto";
import { dirname } from "node:path";
import { createAuthoring } from "../agents/authoring.ts";
import { createDefinitions } from "../agents/definitions.ts";
import { createAgentFolders } from "../agents/identity/folders.ts";
import { createIdentities } from "../agents/identity/identities.ts";
import { isBeingRelabelled } from "../agents/identity/notes.ts";
import { createPreferences } from "../agents/preferences.ts";
import { createChannels } from "../channels/admin.ts";
import { createFolderStore } from "../claude/folder-store.ts";
import { createRunner } from "../claude/runner.ts";
import { createProgramStarter } from "../claude/terminal.ts";
import type { Log } from "../core/log.ts";
import type { Credential } from "../core/ports/gateway.ts";
import type { Db } from "../db/database.ts";
import type { Services } from "../http/services.ts";
import { createAgentServer } from "../mcp/agent-server.ts";
import { serveChannelMcp } from "../mcp/channel-server.ts";
import { serveVaultMcp } from "../mcp/vault-server.ts";
import { createOperations } from "../operations/operations.ts";
import { createLanes } from "../queue/lanes.ts";
import { fireInto } from "../schedules/job-message.ts";
import { createJobs, type Jobs } from "../schedules/jobs.ts";
import { httpUi } from "../transports/http-ui/transport.ts";
import { createTelegram } from "../transports/telegram/transport.ts";
import { createEmbeddedVault } from "../vault/embedded/vault.ts";
import { createImportRules } from "../vault/folder/import-rules.ts";
import { createTransfer } from "../vault/folder/transfer.ts";
import { createVaults } from "../vault/registry.ts";
import { createFollower } from "../vault/sync/follower.ts";
import { createMirror } from "../vault/sync/mirror.ts";
import { wireAuth } from "./auth.ts";
import { type Config, VERSION } from "./config.ts";
import type { Deployment } from "./deployment.ts";
import { examine } from "./doctor.ts";
import { createThreads, type Threads } from "./messaging.ts";
import { createParachute } from "./parachute.ts";
import { createSandboxing } from "./sandboxing.ts";
import { openCredentials } from "./state.ts";

/** Joins the folders of `src` into one daemon. This is the only place that knows them all. */
export async function wire(
  config: Config,
  {
    db,
    log,
    deployment,
    url,
    demoCredential,
  }: { db: Db; log: Log; deployment: Deployment; url?: string; demoCredential?: Credential },
) {
  const { bus, engine, cluster, exclusively, installId } = deployment;
  const lanes = createLanes({ db, log, engine });
  const vault = createEmbeddedVault({ db });
  const follower = createFollower({ db, vault, log, exclusively: cluster && exclusively });
  const { caughtUp } = follower;
  const { secretKey, secrets, credentials, minter } = await openCredentials(config, db, demoCredential);
  const access = wireAuth(config, { db, secrets, log });
  const { revocations } = access;
  const vaults = createVaults({
    db,
    lanes,
    bus,
    log,
    secrets,
    minter,
    caughtUp,
    embedded: vault,
    hub: config.hub,
    defaultUrl: config.vaultUrl ?? config.hub?.url,
    pollMs: config.vaultPollMs,
    ownUrl: url,
    publicUrl: config.publicUrl,
  });
  const transports = {
    "http-ui": httpUi,
    telegram: createTelegram({ stateDir: dirname(config.dataDir), url: config.telegramUrl }),
  };
  async function onAgentChange(definitionId: string, change = { removed: false }): Promise<void> {
    await threads.onAgentChange(definitionId, change);
    await threads.terminals.onAgentChange(definitionId, change);
    await jobs.retryRefused();
  }
  const identities = createIdentities({ db, lanes, bus, log, secrets, vaults, onChange: onAgentChange });
  const channels = createChannels({
    db,
    lanes,
    bus,
    secrets,
    identities,
    transports,
    onSave: () => jobs.retryRefused(),
  });
  const sandboxing = createSandboxing(config, log);
  const runner = createRunner({ ...sandboxing, log, maxProcesses: config.maxProcesses, idleMs: config.idleMs });

  const operations = createOperations({
    ...config,
    version: VERSION,
    secretKey,
    db,
    lanes,
    log,
    onClockSetBack: (tx, setBack) => jobs.onClockSetBack(tx, setBack),
  });
  const jobs: Jobs = createJobs({
    db,
    lanes,
    vaults,
    fire: fireInto((...message) => threads.enqueue(...message)),
    isClockSteady: operations.isClockSteady,
  });
  const threads: Threads = createThreads({
    db,
    lanes,
    bus,
    log,
    vaults,
    runner,
    credentials,
    channels,
    revocations,
    cluster,
    maxTurns: config.maxTurns,
    mirrorIn: (name) => createMirror(vaults.get(name)),
    startProgram: createProgramStarter({ ...sandboxing, log }),
    toolServers: createAgentServer({
      vaults,
      jobs,
      exclusively,
      log,
      isBeingRelabelled: (...label) => isBeingRelabelled(db, ...label),
    }),
    onJobResult: jobs.recordResult,
    onTurnEnded: operations.countTurn,
  });
  const surroundings = { sandbox: sandboxing.sandbox, sharedRoot: sandboxing.folders.sharedRoot, cluster };
  const definitions = createDefinitions({
    db,
    vaults,
    surroundings,
    identities,
    onChange: onAgentChange,
  });
  const authoring = createAuthoring({ db, vaults, definitions, identities, surroundings });
  const folderStore = createFolderStore({ ...sandboxing, runner, terminals: threads.terminals });
  const importRules = createImportRules({ db, vault, definitions });
  const { privateWorkspace } = sandboxing.folders;
  const parachute = createParachute(config, {
    db,
    exclusively,
    vaults,
    definitions,
    authoring,
    surroundings,
    credentials,
    channels,
    jobs,
    importRules,
    privateWorkspace,
  });

  const services: Services = {
    version: VERSION,
    demo: config.demo,
    log,
    bus,
    vault,
    vaults,
    caughtUp,
    serveVaultMcp,
    serveChannelMcp,
    definitions,
    authoring,
    identities,
    agentFolders: createAgentFolders({ db, bus, cluster, store: folderStore }),
    credentials,
    jobs,
    threads,
    parachute,
    transfer: createTransfer({ vault, caughtUp, importRules, scratch: config.dataDir }),
    operations,
    publicUrl: config.publicUrl,
    host: config.host,
    commandToken: `tandem_${randomBytes(32).toString("base64url")}`,
    installId,
    ...access,
    channels,
    preferences: createPreferences({ db }),
    privateWorkspace,
    missingPrograms: sandboxing.sandbox.missing,
    async doctor() {
      const storage = await operations.findings(true);
      // The other checks read the database.
      if (storage[0]?.status === "fail") return storage;
      return [
        ...(await examine({ db, credentials, sandboxing, hub: config.hub, storage })),
        ...(await threads.channels.findings()),
        ...(await parachute.findings()),
        ...(await vaults.findings()),
      ];
    },
  };

  return {
    services,
    sandbox: sandboxing.sandbox,

    async start(): Promise<void> {
      await sandboxing.workspaces.recover();
      await sandboxing.folders.sweep().catch((err) => log.warn({ err }, "old session folders could not be removed"));
      await threads.terminals.sweep();
      const readers = [definitions.sync, jobs.sync, threads.intake];
      await follower.start(...readers);
      bus.subscribe("gap", "", follower.poke);
      await exclusively("seed", authoring.seed);
      await definitions.retryErrors();
      await jobs.retryRefused();
      if (config.role !== "worker") await threads.clearScratch();
      await threads.resume();
      if (config.role !== "worker") await vaults.resume();
      revocations.start(threads.attached.holdings);
      bus.subscribe("gap", "", revocations.wake);
      await operations.start();
      await jobs.resume();
      const others = [...threads.workers, jobs.worker, identities.worker, vaults.worker(...readers), operations.worker];
      await lanes.start(threads.turnWorker, ...(config.role === "worker" ? [] : others));
    },

    async stop(): Promise<void> {
      await Promise.all([deployment.drain?.(), operations.stop()]);
      await Promise.all([lanes.stop(), threads.close(config.drainMs).finally(vaults.close), threads.terminals.close()]);
      revocations.stop();
      await runner.close();
      await follower.stop();
      await sandboxing.sandbox.close();
    },
  };
}
