import { once } from "node:events";
import { Writable } from "node:stream";
import { CapError, type PassedCap } from "../../core/caps.ts";
import type { Log } from "../../core/log.ts";
import type { GatewayServices } from "../../core/ports/gateway.ts";

/** Between looks: just after the program was spoken to, while other processes run beside it, and when it is alone. */
const PAUSE_MS = { active: 250, background: 1000, idle: 60_000 };
/** A command starts within this time of the answer or the approval that leads to it. */
const ACTIVE_MS = 10_000;
/** A look at a thousand processes takes a while, so the pause is this many times as long, up to two seconds. */
const PAUSE_PER_LOOK = 20;

/** Tells of a cap that has been passed. */
type Look = (how: { isThorough: boolean }) => Promise<PassedCap | undefined>;

interface Watched {
  processes: Look;
  disk?: Look;
  hasOtherProcesses(): boolean;
}

/** Looks at one sandbox as often as what goes on in it needs, and has it ended once it has passed a cap. */
export function createCapWatchdog(end: () => void, log: Log) {
  let watched: Watched | undefined;
  let passedCap: PassedCap | undefined;
  let timer: NodeJS.Timeout | undefined;
  let [activeAt, isSlow] = [0, false];

  function pass(cap: PassedCap): void {
    if (!watched) return;
    passedCap = cap;
    log.warn({ ...cap }, "A sandbox is being ended, since it has passed a cap");
    stop();
    end();
  }

  function stop(): void {
    watched = undefined;
    clearTimeout(timer);
  }

  async function look(at: Look | undefined, isThorough = false): Promise<void> {
    const cap = await at?.({ isThorough }).catch((err) => {
      if (watched) log.warn({ err }, "A sandbox's cap could not be checked");
    });
    if (cap) pass(cap);
  }

  function lookAfter(ms: number): void {
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const start = performance.now();
      // Measuring many files takes seconds, and memory must not go unwatched meanwhile.
      void look(watched?.disk, !isSlow);
      await look(watched?.processes);
      if (!watched) return;
      const isActive = performance.now() - activeAt < ACTIVE_MS;
      const pause = PAUSE_MS[isActive ? "active" : watched.hasOtherProcesses() ? "background" : "idle"];
      isSlow = pause === PAUSE_MS.idle;
      lookAfter(Math.max(pause, Math.min((performance.now() - start) * PAUSE_PER_LOOK, 2 * PAUSE_MS.background)));
    }, ms).unref();
  }

  function wake(): void {
    activeAt = performance.now();
    if (watched && isSlow) lookAfter(PAUSE_MS.active);
    isSlow = false;
  }

  return {
    passedCap: () => passedCap,
    stop,

    start(sandbox: Watched): void {
      [watched, activeAt] = [sandbox, performance.now()];
      lookAfter(PAUSE_MS.active);
    },

    /** The same stdin, on which anything that is written counts as activity. */
    follow: (stdin: Writable) =>
      new Writable({
        write(chunk, _, done) {
          wake();
          stdin.write(chunk, () => done());
        },
        final: (done) => void stdin.end(() => done()),
      }),

    /** The same services, with a look before each model call, so that a turn cannot end between two looks. */
    guard(services: GatewayServices): GatewayServices {
      const toolServers = Object.entries(services.toolServers).map(([name, serve]) => [
        name,
        (request: Request) =>
          serve(request).catch(async (error) => {
            if (!(error instanceof CapError)) throw error;
            pass(error.passed);
            await ended(request.signal);
            throw error;
          }),
      ]);
      return {
        ...services,
        toolServers: Object.fromEntries(toolServers),
        async admit(call, signal) {
          await Promise.all([look(watched?.processes), look(watched?.disk)]);
          if (passedCap) return ended(signal).then(() => ({ refused: "This sandbox has passed a cap." }));
          const admission = await services.admit(call, signal);
          if ("refused" in admission) return admission;
          return {
            ...admission,
            book(receipt) {
              wake();
              return admission.book(receipt);
            },
          };
        },
      };
    },
  };
}

/** A call gets no answer from a sandbox that is ending, or the CLI might still report that answer as the turn's fault. */
async function ended(call: AbortSignal): Promise<void> {
  if (!call.aborted) await once(call, "abort");
}
