import { randomBytes } from "node:crypto";
import { createAuthoring } from "../agents/authoring.ts";
import { createDefinitions } from "../agents/definitions.ts";
import { createAgentFolders } from "../agents/identity/folders.ts";
import { createIdentities } from "../agents/identity/identities.ts";
import { isBeingRelabelled } from "../agents/identity/notes.ts";
import { createPreferences } from "../agents/preferences.ts";
import { createAlertWorker } from "../alerts/alerts.ts";
import { createPush } from "../alerts/push.ts";
import { createAttached } from "../attached/attached.ts";
import { claimOf } from "../attached/offers.ts";
import { checkClients } from "../attached/presence.ts";
import { createChannels } from "../channels/admin.ts";
import { createChannelRuntime } from "../channels/channel-runtime.ts";
import { createFolderStore } from "../claude/folders.ts";
import { createJobChecks } from "../claude/job-checks.ts";
import { clearLeftovers } from "../claude/leftovers.ts";
import { createRunner } from "../claude/runner.ts";
import { createProgramStarter } from "../claude/terminal.ts";
import { relayChecks } from "../cluster/job-checks.ts";
import { forgetNode, listNodes } from "../cluster/nodes.ts";
import { createPlacement } from "../cluster/placement.ts";
import { runnerOfCluster, watchCluster } from "../cluster/processes.ts";
import { relayTerminals } from "../cluster/terminals.ts";
import { createHistory } from "../conversations/history.ts";
import { EVERYONE } from "../core/audience.ts";
import type { Log } from "../core/log.ts";
import type { Credential } from "../core/ports/gateway.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { createPrivateFolderSync } from "../folder-sync/folder-sync.ts";
import { cookieName } from "../http/authenticate.ts";
import type { Services } from "../http/services.ts";
import { createAgentServer } from "../mcp/agent-server.ts";
import { createMemory } from "../memory/memory.ts";
import { createRecall } from "../memory/recall.ts";
import { createDiskUsage } from "../operations/disk-usage.ts";
import { readLog } from "../operations/log-file.ts";
import { createOperations } from "../operations/operations.ts";
import { createOwnSetup } from "../own-setup/own-setup.ts";
import { requirePerson } from "../people/people.ts";
import { createPreviews } from "../preview/previews.ts";
import { createLanes } from "../queue/lanes.ts";
import { createMcpServers } from "../remote-mcp/mcp-servers.ts";
import { createThreadFiles } from "../review/thread-files.ts";
import { hiddenPaths } from "../sandbox/visibility.ts";
import { createJobs, type Jobs } from "../schedules/jobs.ts";
import { createSpeech } from "../speech/speech.ts";
import { createProgramRunner } from "../terminals/program.ts";
import { createTerminals } from "../terminals/terminals.ts";
import { createWatcher } from "../terminals/watch.ts";
import * as transports from "../transports/index.ts";
import { dryRun } from "../turns/dry-run.ts";
import { ONE_MACHINE } from "../turns/placement.ts";
import { createVaultCallers } from "../vault/callers.ts";
import { trashUnusedUploads } from "../vault/embedded/unused-uploads.ts";
import { createEmbeddedVault } from "../vault/embedded/vault.ts";
import { purgeFilesBefore } from "../vault/history/edits.ts";
import { createVaults } from "../vault/registry.ts";
import { createDeliveryWorker } from "../vault/sync/delivery.ts";
import { createFollower } from "../vault/sync/follower.ts";
import { createIntake } from "../vault/sync/intake.ts";
import { createSearch } from "../vault/sync/search.ts";
import { createImportRules } from "../vault/transfer/import-rules.ts";
import { createTransfer } from "../vault/transfer/transfer.ts";
import { wireAuth } from "./auth.ts";
import { followCaps } from "./caps.ts";
import { type Config, VERSION } from "./config.ts";
import type { Deployment } from "./deployment.ts";
import { examine } from "./doctor.ts";
import { wireMembership } from "./membership.ts";
import { wireMessaging } from "./messaging.ts";
import { createParachute } from "./parachute.ts";
import { createSandboxing } from "./sandboxing.ts";
import { openCredentials } from "./state.ts";
import { checkVersion, describeProgram } from "./upgrade.ts";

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
  const opened = await openCredentials(config, db, demoCredential, exclusively);
  const { secretKey, secrets, credentials, minter, mcpTokens } = opened;
  const mcpServers = createMcpServers({ db, credentials, store: opened.signIns, tokens: mcpTokens });
  const speech = createSpeech({ db, secrets });
  const push = createPush({ db, secrets, log, publicUrl: config.publicUrl, pushUrl: config.pushUrl });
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
    node: cluster?.self.name ?? "",
    hidden: () => hiddenPaths(config),
    hub: config.hub,
    defaultUrl: config.vaultUrl ?? config.hub?.url,
    pollMs: config.vaultPollMs,
    ownUrl: url,
    publicUrl: config.publicUrl,
  });
  /** Follows a change to what a definition serves. Its processes end, and so does the work of one that is gone. */
  async function onAgentChange(definitionId: string, change = { removed: false }): Promise<void> {
    if (change.removed)
      await transact(db, (tx) =>
        control.stopAll(tx, { audiences: EVERYONE, definition_id: definitionId }, "agent-removed"),
      );
    await restartAgent(definitionId);
    await localTerminals.review(definitionId);
    checks.interrupt(definitionId);
    await jobs.retryRefused();
  }
  async function restartAgent(definitionId: string): Promise<void> {
    await runner.retire({ definitionId });
    await holds.reconsider({ definitionId });
  }
  const identities = createIdentities({ db, lanes, bus, log, secrets, vaults, onChange: onAgentChange });
  const channels = createChannels({
    db,
    lanes,
    bus,
    secrets,
    identities,
    transports,
    defaults: config.transportDefaults,
    async onSave() {
      await channelRuntime.assignChats();
      await jobs.retryRefused();
    },
  });
  const caps = await followCaps({ db, bus, log });
  const local = createSandboxing(config, log, caps);
  const folderSync = cluster && createPrivateFolderSync({ db, log, cluster, folders: local.folders });
  const copies = folderSync?.copies;
  const sandboxing = folderSync ? { ...local, workspaces: folderSync.following(local.workspaces) } : local;
  const { maxProcesses, maxSpares, idleMs } = config;
  const localRunner = createRunner({ ...sandboxing, log, maxProcesses, maxSpares, idleMs });
  const runner = cluster ? runnerOfCluster(localRunner, cluster, { db, bus }) : localRunner;
  const onMove = (tx: Tx, id: string): Promise<void> => background.reportLost(tx, { id });
  const clustered = cluster && { cluster, placement: createPlacement({ db, lanes, cluster, onMove }) };
  const placement = clustered?.placement ?? ONE_MACHINE;

  const operations = createOperations({
    ...config,
    version: VERSION,
    secretKey,
    db,
    lanes,
    log,
    onClockSetBack: (tx, setBack) => jobs.onClockSetBack(tx, setBack),
    purgeFilesBefore,
    async tidyFiles(): Promise<void> {
      await sandboxing.workspaces.changes.tidy();
      const users = () => [...localRunner.processes(), ...localTerminals.all()];
      await clearLeftovers(sandboxing.folders, (id) => users().some(({ threadId }) => threadId === id));
      await trashUnusedUploads(db);
    },
  });
  const checks = createJobChecks({ ...sandboxing, log }, async (agent) => ({
    env: await credentials.variablesOf(db, agent),
    hostSecrets: await credentials.hostSecretsOf(db, agent),
  }));
  const jobs: Jobs = createJobs({
    db,
    lanes,
    bus,
    runCheck: clustered ? relayChecks({ bus, ...clustered }, checks.run) : checks.run,
    vaults,
    enqueue: (tx, incoming) => messaging.enqueuer.enqueue(tx, incoming),
    isClockSteady: operations.isClockSteady,
  });
  const serveTools = createAgentServer({
    vaults,
    jobs,
    exclusively,
    log,
    caps,
    recall: createRecall({ db, vaults }),
    loadPerson: (id) => requirePerson(db, id),
    isBeingRelabelled: (...label) => isBeingRelabelled(db, ...label),
  });
  const memory = createMemory({ db, bus, cluster, copies, runner: localRunner, homeOf: sandboxing.folders.homeOf });
  const vaultCallers = createVaultCallers(db, vaults);
  const { changes } = sandboxing.workspaces;
  const previews = createPreviews({
    ...{ url, host: config.host, publicUrl: config.publicUrl, previewUrl: config.previewUrl, runner },
    appCookie: cookieName({ installId }),
    isSignedIn: revocations.isValid,
    mayWrite: (person, threadId): Promise<boolean> => membership.chatAccess.mayWriteIn(person, threadId),
    isChatIntact: (threadId, departure): Promise<boolean> => membership.chatAccess.isChatIntact(threadId, departure),
  });
  const messaging = wireMessaging({
    previews,
    node: cluster && { name: cluster.self.name, isWorker: config.role === "worker" },
    ...{ db, lanes, bus, log, credentials, speech, runner, placement, serveTools },
    maxTurns: config.maxTurns,
    spareLifeMs: config.maxSpares > 0 ? config.idleMs : 0,
    isAllowed: (messageId): Promise<boolean> => membership.chatAccess.isAllowed(messageId),
    onJobResult: jobs.recordResult,
    onTurnEnded: operations.countTurn,
    describeMemory: memory.describe,
    threadFiles: createThreadFiles({ db, bus, cluster, copies, store: changes, runner: localRunner }),
    undoNotes: vaultCallers.undoForPerson,
  });
  const { accept, messages, control, approvals, holds, meter, background, threads, turnWorker } = messaging;
  const channelRuntime = createChannelRuntime({
    db,
    lanes,
    bus,
    log,
    channels,
    accept,
    onUndelivered: jobs.recordUndelivered,
  });
  const attached = createAttached({
    db,
    lanes,
    bus,
    messages,
    approvals,
    channelRuntime,
    responder: messaging.clients,
  });

  const startProgram = createProgramStarter({ ...sandboxing, log });
  const localTerminals = createTerminals({
    ...{ db, log, revocations, takeOvers: messaging.takeOvers, watch: createWatcher({ db, bus }) },
    runProgram: createProgramRunner({
      db,
      credentials,
      placement,
      meter,
      startProgram,
      toolServers: messaging.toolServers,
    }),
  });
  const terminals = clustered ? relayTerminals({ db, bus, ...clustered, terminals: localTerminals }) : localTerminals;
  const clusterWatch =
    clustered &&
    watchCluster({
      db,
      bus,
      log,
      background,
      ...clustered,
      runner: localRunner,
      terminals: localTerminals,
    });

  const specContext = {
    sandbox: sandboxing.sandbox,
    sharedRoot: sandboxing.folders.sharedRoot,
    cluster,
    isFolder: (name: string) => vaults.folders.find(name) !== undefined,
  };
  const definitions = createDefinitions({
    db,
    vaults,
    specContext,
    identities,
    onChange: onAgentChange,
  });
  const authoring = createAuthoring({ db, vaults, definitions, identities, specContext });
  const folderStore = createFolderStore({
    ...sandboxing,
    runner: localRunner,
    sideSandboxes: () => [...localTerminals.all(), ...checks.all()],
  });
  const importRules = createImportRules({ db, vault, definitions });
  const { privateWorkspace } = sandboxing.folders;
  const parachute = createParachute(config, {
    db,
    exclusively,
    vaults,
    definitions,
    authoring,
    specContext,
    credentials,
    channels,
    jobs,
    importRules,
    privateWorkspace,
  });

  const agentFolders = createAgentFolders({ db, bus, cluster, copies, store: folderStore });
  const transfer = createTransfer({ vault, caughtUp, importRules, scratch: config.dataDir });
  const membership = wireMembership({
    ...{ db, vault, credentials, jobs, control, threads, holds, runner },
    ...{ agentFolders, channelRuntime, mcpServers, transfer },
    tokens: access.tokens,
  });

  const program = describeProgram(config.runsInPlace);
  const services: Services = {
    version: VERSION,
    demo: config.demo,
    log,
    bus,
    vaults,
    vaultCallers,
    review: messaging.review,
    caughtUp,
    definitions,
    authoring,
    identities,
    agentFolders,
    memory,
    previews,
    ownSetup: createOwnSetup({ db, bus, cluster, definitions, authoring, restartAgent, sandbox: sandboxing.sandbox }),
    sessionImporter: messaging.sessionImporter,
    ...membership,
    credentials,
    mcpServers,
    speech,
    push,
    jobs,
    ...{ accept, control, approvals, threads, holds, attached, terminals, channelRuntime, restartAgent },
    history: createHistory(db),
    answering: messaging.answering,
    warmUp: messaging.warmUp.request,
    search: createSearch({ db, vaults }),
    dryRun: (channel) => dryRun({ db, credentials, checkOtherResponder: (name) => checkClients(db, name) }, channel),
    nodes: { list: () => listNodes(db, cluster), forget: (name) => forgetNode(db, cluster, name) },
    parachute,
    transfer,
    operations,
    diskUsage: createDiskUsage({
      db,
      bus,
      cluster,
      dataDir: config.dataDir,
      sizesOf: sandboxing.sizesOf,
      agentNames: agentFolders.namesById,
    }),
    publicUrl: config.publicUrl,
    host: config.host,
    commandToken: `tandem_${randomBytes(32).toString("base64url")}`,
    installId,
    ...access,
    channels,
    preferences: createPreferences({ db, bus }),
    privateWorkspace,
    missingPrograms: sandboxing.sandbox.missing,
    readLog: (query) => readLog(config.dataDir, query),
    checkVersion: () => checkVersion(program),
    async doctor() {
      const storage = await operations.findings(true);
      // The other checks read the database.
      if (storage[0]?.status === "fail") return storage;
      return [
        ...(await examine({ db, credentials, sandboxing, hub: config.hub, storage })),
        checkVersion(program),
        ...(await channelRuntime.findings()),
        ...(await mcpServers.findings()),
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
      clusterWatch?.review();
      await sandboxing.folders.sweep().catch((err) => log.warn({ err }, "old session folders could not be removed"));
      await localTerminals.sweep();
      folderSync?.start();
      const readers = [definitions.sync, jobs.sync, createIntake({ db, vaults, accept, chains: messaging.chains })];
      await vaults.folders.load();
      await follower.start(...readers);
      await vaults.folders.start(...readers);
      bus.subscribe("gap", "", follower.poke);
      await exclusively("seed", authoring.seed);
      await definitions.retryErrors();
      if (config.role !== "worker") await channelRuntime.assignChats();
      await jobs.retryRefused();
      if (config.role !== "worker") await threads.clearScratch();
      await background.sweep(placement.isElsewhere);
      await meter.sweep();
      // A restart is also how a sandbox or the environment gets mended.
      await holds.probeAll();
      if (config.role !== "worker") await vaults.resume();
      revocations.start(attached.holdings);
      bus.subscribe("gap", "", revocations.wake);
      await operations.start();
      await jobs.resume();
      if (config.role === "worker") return lanes.start(turnWorker.worker);
      await membership.removal.pauseJobsOfRemoved();
      await lanes.start(
        turnWorker.worker,
        createDeliveryWorker({ db, lanes, log, vaults, embedded: vault, claimOf }),
        ...channelRuntime.workers,
        attached.lapseWorker,
        ...jobs.workers,
        messaging.voiceWorker,
        threads.worker,
        createAlertWorker({ db, lanes, push, publicUrl: config.publicUrl }),
        identities.worker,
        vaults.worker(...readers),
        operations.worker,
      );
    },

    async stop(): Promise<void> {
      await Promise.all([deployment.drain?.(), operations.stop()]);
      const drained = lanes.stop();
      channelRuntime.close(config.drainMs);
      attached.close();
      speech.close();
      checks.interrupt();
      await Promise.all([drained, turnWorker.close(config.drainMs).finally(vaults.close), localTerminals.close()]);
      revocations.stop();
      await runner.close();
      await mcpTokens.drained();
      await folderSync?.stop();
      await vaults.folders.stop();
      await follower.stop();
      await sandboxing.sandbox.close();
    },
  };
}
