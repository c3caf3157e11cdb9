import { dirname } from "node:path";
import type { Confinement } from "../core/agent.ts";
import { type Caps, capsOf } from "../core/caps.ts";
import { messageOf, TandemError } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import { privateFolders, type Sandbox, type SandboxBackend, type SandboxRequest } from "../core/ports/sandbox.ts";
import { DEFAULT_SETTINGS } from "../core/settings.ts";
import { createGateway } from "../gateway/gateway.ts";
import { type Certificates, loadCertificates } from "../gateway/secrets/certificates.ts";
import { type Authorities, trustedAuthorities } from "../network/authorities.ts";
import { refusal, resolveAccess, trackReplaced, writablePathsInside } from "./access.ts";
import type { Started } from "./backend.ts";
import { createBubblewrap } from "./bubblewrap/backend.ts";
import { createDiskMeter, requireRoom, sizesOf } from "./caps/disk.ts";
import { createCapWatchdog } from "./caps/watchdog.ts";
import { checkConfinement } from "./check.ts";
import { configureClients } from "./client-settings.ts";
import { diagnose, unavailable } from "./diagnosis.ts";
import { entryScript, FD } from "./entry.ts";
import { askShell, createFileReader } from "./file-reader.ts";
import { realHost, trace } from "./host.ts";
import { inspect } from "./inspect.ts";
import { createLinux } from "./linux/linux.ts";
import { createPrograms, createWritableHistory } from "./programs.ts";
import { asTerminal, onPty } from "./pty.ts";
import { createSandboxRuntime } from "./runtime/backend.ts";
import { createScratch, scratchParent } from "./scratch.ts";
import { zoneName } from "./time-zone.ts";

const ESSENTIAL = process.platform === "linux" ? ["bash", "bwrap", "du", "nsenter", "socat"] : ["bash", "du", "which"];
/** These are fixed when a sandbox starts. */
const SANDBOX_CAPS = ["maxSandboxMemoryMb", "maxSandboxProcesses", "maxPrivateDiskMb"] as const;

export interface SandboxOptions {
  backend: SandboxBackend;
  /** Host paths that no agent may see, apart from its own private folders in them. Asked before each turn. */
  hidden(): string[];
  /** Host folders and files that no agent may write. */
  readOnly: string[];
  /**
   * A file, in a hidden folder, that remembers which folders agents have been able to write. Without it a link that
   * the owner made cannot be told from one that an agent planted, and both are refused on the way to a grant.
   */
  historyFile?: string;
  /** Holds the folders that Tandem keeps for `shared` mounts. */
  sharedRoot?: string;
  /** Whether all that leaves this machine has to go through a proxy, so that no sandbox gets routes of its own. */
  isBehindProxy?: boolean;
  /** Whether every sandbox needs this machine's authorities, and not only one that has secrets with hosts. */
  hasPrivateAuthorities?: boolean;
  /** As they stand now. Without it, the defaults hold. */
  caps?(): Caps;
  log: Log;
}

export function createSandbox(options: SandboxOptions): Sandbox {
  const {
    backend,
    hidden,
    readOnly,
    historyFile,
    sharedRoot,
    log,
    caps: currentCaps = () => capsOf(DEFAULT_SETTINGS),
  } = options;
  const history = createWritableHistory(historyFile);
  const programs = createPrograms(history);
  const linux = createLinux(programs, log);
  const builder = backend === "bubblewrap" ? createBubblewrap(linux, options) : createSandboxRuntime(linux, programs);
  const guards = {
    get hidden() {
      return [...hidden(), scratchParent()];
    },
    readOnly,
    sharedRoot,
    mayBePlanted: history.mayBePlanted,
    canRemap: backend === "bubblewrap",
  };
  const live = new Set<Promise<Started>>();
  const withinCap = new Set<string>();
  let isClosed = false;
  let authorities: Authorities | undefined;
  let certificates: Promise<Certificates> | undefined;
  const trusted = () => (authorities ??= trustedAuthorities());

  async function interceptionFor({ gateway: { hostSecrets: secrets = [] } }: SandboxRequest) {
    if (secrets.length === 0) return undefined;
    certificates ??= loadCertificates(trusted().all);
    return { ...(await certificates), secrets };
  }

  async function prepare(request: SandboxRequest, caps: Caps, cleanup: AsyncDisposableStack) {
    const { confinement, protection } = request;
    const interception = await interceptionFor(request);
    const scratch = cleanup.use(await createScratch());
    const resolve = () => resolveAccess(confinement, guards, realHost, protection);
    const access = resolve();
    const replaced = trackReplaced(access, resolve);

    const built = await builder.build({
      request: withRealPaths(request),
      access,
      caps,
      scratch,
      cleanup,
      openGateway(secret) {
        const { network, egress } = confinement;
        const gateway = createGateway({ services: request.gateway, network, egress, secret, interception });
        cleanup.defer(() => gateway.close());
        return gateway;
      },
    });
    history.record(
      access.grants.flatMap(({ source, writable }) => (writable && source !== protection?.workspaceCopy ? source : [])),
    );
    for (const warning of access.warnings) log.warn({ backend }, warning);
    const session = { outside: request.folders.session, inside: built.inside.session };
    const needsTrust = interception ?? options.hasPrivateAuthorities;
    const clients =
      needsTrust && (await configureClients(trusted(), interception, session, built.env.GIT_CONFIG_SYSTEM));
    return { ...built, env: { ...built.env, ...clients }, access, replaced };
  }

  function writable(confinement: Confinement, workspaceCopy?: string) {
    const protection = { readOnly: [], gitFolders: [], workspaceCopy };
    const { grants, hidden, readOnly } = resolveAccess(confinement, guards, realHost, protection);
    const binds = grants.filter((grant) => grant.writable).map(({ source, target }) => ({ source, target }));
    const readOnlyGrants = grants
      .map(({ source }) => source)
      .filter((path) => writablePathsInside(path, grants).length === 0);
    return { binds, except: [...hidden, ...readOnly, ...readOnlyGrants] };
  }

  function explain(error: unknown): never {
    if (error instanceof TandemError) throw error;
    const bwrap = programs.find("bwrap");
    throw unavailable(diagnose(messageOf(error), bwrap && trace(realHost, bwrap).real));
  }

  async function launch(request: SandboxRequest): Promise<Started> {
    const cleanup = new AsyncDisposableStack();
    let ending: Promise<void> | undefined;
    const end = () =>
      (ending ??= cleanup.disposeAsync().catch((error) => {
        log.error({ backend, error: messageOf(error) }, "A sandbox was not cleaned up in full");
      }));

    const caps = currentCaps();
    const watchdog = createCapWatchdog(end, log);

    try {
      if (request.isAgents && !request.isShell) requireRoom(request.folders.home);
      const guarded = { ...request, gateway: watchdog.guard(request.gateway) };
      const { child, inside, findings, program, access, replaced, meter, readFromOutside, ...built } = await prepare(
        guarded,
        caps,
        cleanup,
      ).catch(explain);
      const { args, env } = await request.launch(inside);
      const TZ = await zoneName(process.env.TZ ?? ":/etc/localtime", programs);
      // Husky's installer fails on a read-only folder, and takes `npm install` with it.
      const husky = access.readOnly.some((path) => path.endsWith("/.husky")) && { HUSKY: "0" };
      const plain = { program, args, env: { ...built.env, TZ, ...husky, ...env }, cwd: inside.cwd };
      const script = entryScript(request.pty ? onPty(plain, request.pty, programs) : plain, caps, {
        servesFiles: !readFromOutside,
      });
      const running = child.said(FD.script);
      child.pipe(FD.script).end(script);
      await running.catch(explain);
      // Process 1, the program, and the shell that serves files, if there is one.
      const first = built.listProcesses()?.slice(0, readFromOutside ? 2 : 3);
      const hasOtherProcesses = () => !ending && (built.listProcesses()?.some((one) => !first?.includes(one)) ?? true);
      const measureAll = () =>
        sizesOf(privatePaths(request, sharedRoot), (args) => built.startReader([programs.need("du"), ...args]));
      const [{ home }, { isShell }] = [request.folders, request];
      const disk = request.isAgents
        ? createDiskMeter({ home, capMb: caps.maxPrivateDiskMb, isShell, measureAll, hasOtherProcesses, withinCap })
        : undefined;
      watchdog.start({ processes: meter.look, disk, hasOtherProcesses });
      cleanup.defer(watchdog.stop);
      // Last in, so first out: the program goes before its network does, and has no time to report the loss.
      cleanup.defer(child.kill);
      return {
        findings,
        meter,
        process: {
          inside,
          stdin: watchdog.follow(child.pipe(0)),
          stdout: child.pipe(1),
          exited: child.ended
            .then((exit) => ({ ...exit, passedCap: watchdog.passedCap() ?? meter.blame?.(exit.code) }))
            .finally(end),
          kill: end,
          warnings: access.warnings,
          isStale: () => replaced.isStale() || SANDBOX_CAPS.some((cap) => caps[cap] !== currentCaps()[cap]),
          protectReplaced: () =>
            built
              .makeReadOnly(replaced.take().flatMap((path) => writablePathsInside(path, access.grants)))
              .catch((error) => {
                log.warn({ error: messageOf(error) }, "A sandbox is being ended, since a protected file was replaced");
                return end();
              }),
          hasOtherProcesses,
          listening: built.listening,
          readFile: createFileReader(readFromOutside?.bind(null, inside.cwd) ?? askShell(child.pipe(FD.files))),
        },
      };
    } catch (error) {
      await end();
      throw error;
    }
  }

  function start(request: SandboxRequest): Promise<Started> {
    if (isClosed) return Promise.reject(refusal("Tandem is shutting down. Try again when it is back."));
    const started = launch(request);
    live.add(started);
    const forget = () => live.delete(started);
    started.then(({ process }) => process.exited).then(forget, forget);
    return started;
  }

  return {
    backend,
    check: (confinement) => checkConfinement(confinement, guards, builder),
    writable,
    hostProgram: programs.need,
    start: async (request) => (await start(request)).process,
    startTerminal: async (request) => asTerminal((await start(request)).process),
    isIdle: () => live.size === 0,
    missing: () => ESSENTIAL.filter((name) => !programs.find(name)),
    inspect: () => inspect(backend, start, programs, currentCaps()),
    async close() {
      isClosed = true;
      await Promise.allSettled([...live].map(async (started) => (await started).process.kill()));
    },
  };
}

/** All that a sandbox can write in Tandem's data folder. */
function privatePaths({ folders, protection, confinement }: SandboxRequest, sharedRoot?: string): string[] {
  const { workspaceCopy = [], gitFolders = [] } = protection ?? {};
  const { home, workspace, session, outputs } = folders;
  const shared = confinement.mounts.filter(({ hostPath, mode }) => mode === "rw" && dirname(hostPath) === sharedRoot);
  return [
    home,
    workspace,
    session,
    outputs,
    workspaceCopy,
    gitFolders.map(({ own }) => own),
    shared.map(({ hostPath }) => hostPath),
  ].flat();
}

/** No agent can write the folders above these, so their links are the owner's. */
function withRealPaths(request: SandboxRequest): SandboxRequest {
  function real(path: string): string {
    const { real, kind } = trace(realHost, path);
    if (kind === "missing") throw refusal(`The sandbox needs ${path}, which does not exist. Restore it.`);
    return real;
  }
  return { ...request, program: real(request.program), folders: privateFolders((name) => real(request.folders[name])) };
}
