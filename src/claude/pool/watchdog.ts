import type { Output } from "../output.ts";

/** Time is counted in ticks, so that a sleep of the machine or a stall of the daemon counts as one. */
const TICK_MS = 5000;
const PING_AFTER_TICKS = 2;
/** That leaves 35 s or more for the answer. The CLI gives none while its MCP servers start, for up to 30. */
const FROZEN_AFTER_TICKS = 10;
/** The CLI does not answer while it loads its session either, so a large session gets more time. */
const SESSION_BYTES_PER_TICK = 10 * 2 ** 20;

const FROZEN = "Claude Code stopped responding";
const CUT_OFF = "Claude Code's connection to Tandem stopped responding";

interface WatchdogOptions {
  sessionBytes: number;
  /** Whether the process has a turn or background work. An idle one is left in peace. */
  isNeeded(): boolean;
  /** Sends a request that the CLI answers whatever else it is doing. */
  ping(): void;
  onFrozen(what: string): void;
}

export type Watchdog = ReturnType<typeof createWatchdog>;

/**
 * Notices a CLI that has frozen, or whose calls do not reach the gateway. Silence alone tells nothing, since a command or
 * the model can take long. So the CLI must answer a ping, and while it waits for the model the gateway must have its call.
 */
export function createWatchdog({ sessionBytes, isNeeded, ping, onFrozen }: WatchdogOptions) {
  let timer: NodeJS.Timeout | undefined;
  let silence = -Math.floor(sessionBytes / SESSION_BYTES_PER_TICK);
  /** Set while the CLI waits for the model: the ticks in which the gateway has had no call. */
  let unconnected: number | undefined;
  let modelCalls = 0;
  /** The CLI reads nothing until these have ended. */
  let startHooks = 0;

  function stop(): void {
    clearInterval(timer);
    timer = undefined;
    [silence, unconnected] = [0, undefined];
  }

  function tick(): void {
    if (startHooks === 0 && ++silence === PING_AFTER_TICKS) ping();
    if (unconnected !== undefined) unconnected = modelCalls > 0 ? 0 : unconnected + 1;
    if (Math.max(silence, unconnected ?? 0) < FROZEN_AFTER_TICKS) return;
    onFrozen(silence >= FROZEN_AFTER_TICKS ? FROZEN : CUT_OFF);
    stop();
  }

  return {
    /** The process has been given something to do. */
    start(): void {
      timer ??= setInterval(() => (isNeeded() ? tick() : stop()), TICK_MS).unref();
    },

    hear(output: Output): void {
      silence = Math.min(silence, 0);
      if (output.type === "control_response") return;
      unconnected = awaitsModel(output) ? 0 : undefined;
      if (output.type === "result" || (output.type === "system" && output.subtype === "init"))
        [silence, startHooks] = [0, 0];
      if (output.type === "system" && output.hook_name?.startsWith("SessionStart"))
        startHooks = Math.max(
          0,
          startHooks + Number(output.subtype === "hook_started") - Number(output.subtype === "hook_response"),
        );
    },

    /** The gateway has a model call, until the result is disposed of. */
    modelCall(): Disposable {
      modelCalls++;
      const call = new DisposableStack();
      call.defer(() => void modelCalls--);
      return call;
    },
  };
}

function awaitsModel(output: Output): boolean {
  if (output.type === "system") return output.status === "requesting";
  return output.type === "stream_event" && ["message_start", "content_block_delta"].includes(output.event.type);
}
