import { request } from "node:http";
import type { ListeningPort, WebServers } from "../core/ports/preview.ts";
import type { SandboxProcess } from "../core/ports/sandbox.ts";

/** How often the ports are listed after a turn: soon at first, then less often, since a server can be slow to start. */
const LOOK_MS = { first: 200, longest: 5000 };
/** Listing the ports takes about 10 ms, and a page opens many connections at once. */
const LIST_LIFE_MS = 1000;
const PROBE_MS = 30_000;
const MOST_PROBED = 20;
const MOST_SERVERS = 5;

interface WatchOptions {
  isRestricted: boolean;
  /** `begun` is the port of a server that is new. */
  onChange(begun?: number): void;
}

export type ServerWatch = ReturnType<typeof watchWebServers>;

/** Finds the web servers in a sandbox. It looks between turns, so that a test run's own servers are left alone. */
export function watchWebServers(child: SandboxProcess, { isRestricted, onChange }: WatchOptions) {
  const serving = new Set<number>();
  /** The sockets that have been probed, or that are not the agent's work. */
  let known = new Set<string>();
  let listed = { at: -Infinity, ports: [] as ListeningPort[] };
  let probing = 0;
  let timer: NodeJS.Timeout | undefined;

  function look(): void {
    const listening = child
      .listening()
      .sort((one, other) => one.port - other.port)
      .slice(0, MOST_PROBED);
    for (const port of serving) if (!listening.some((one) => one.port === port) && serving.delete(port)) onChange();
    const unknown = listening.filter(({ socketId, port }) => !known.has(socketId) && !serving.has(port));
    known = new Set(listening.map(({ socketId }) => socketId));
    probing += unknown.length;
    for (const one of unknown) {
      void speaksHttp(one).then((isWeb) => {
        probing--;
        if (isWeb) add(one.port);
      });
    }
  }

  function add(port: number): void {
    listed.at = -Infinity;
    if (serving.has(port) || serving.size === MOST_SERVERS) return;
    serving.add(port);
    onChange(port);
  }

  function lookIn(ms: number): void {
    timer = setTimeout(() => {
      if (serving.size === 0 && !child.hasOtherProcesses()) return;
      lookIn(Math.min(ms * 1.5, LOOK_MS.longest));
      look();
    }, ms).unref();
  }

  const pause = () => clearTimeout(timer);
  const servers: WebServers = {
    isRestricted,
    ended: child.exited.then(pause),
    ports: () => [...serving].sort((one, other) => one - other),
    async connect(port) {
      if (performance.now() - listed.at > LIST_LIFE_MS) listed = { at: performance.now(), ports: child.listening() };
      const found = listed.ports.find((one) => one.port === port);
      if (!found) throw new Error(`Nothing listens on port ${port}`);
      return found.connect();
    },
  };

  return {
    ...servers,
    look,
    /** Whether something listens that may yet turn out to be a web server. */
    isProbing: () => probing > 0,
    pause,
    resume(): void {
      pause();
      lookIn(LOOK_MS.first);
    },
    /** What listens before the first turn belongs to an MCP server. */
    ignorePresent(): void {
      if (child.hasOtherProcesses()) for (const { socketId } of child.listening()) known.add(socketId);
    },
  };
}

/** Whether a port gives any HTTP answer. A database or a debugger does not. */
function speaksHttp({ port, connect }: ListeningPort): Promise<boolean> {
  return new Promise<boolean>((resolve) => {
    const options = { method: "OPTIONS", port, createConnection: connect, signal: AbortSignal.timeout(PROBE_MS) };
    request(options, (response) => {
      response.on("error", () => {}).resume();
      resolve(true);
    })
      .on("error", () => resolve(false))
      .on("close", () => resolve(false))
      .end();
  }).catch(() => false);
}
