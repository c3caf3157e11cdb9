import { randomUUID } from "node:crypto";
import { hasCode, isDiskFull, messageOf, TandemError } from "../core/errors.ts";
import type { TurnFailure, TurnInput, TurnOutcome, TurnRequest, TurnRunner } from "../core/ports/turn.ts";
import { createPool, type PoolDeps, standsAt } from "./pool.ts";
import { type Controls, driveTurn } from "./turn.ts";

const failed = (failure: TurnFailure): TurnOutcome => ({ answers: [], failure, usedTools: false });

/** For a process that has had no message, and so has nothing to report or to ask. */
const UNATTENDED = {
  onEvent() {},
  onBackgroundReply() {},
  onBackground() {},
  decide: async () => ({ allow: false, reason: "No turn has begun." }) as const,
};

/** Runs turns of the real CLI, each inside the sandbox. There is no other way for it to start one. */
export function createRunner(deps: PoolDeps): TurnRunner {
  const pool = createPool(deps);

  async function runInPool(request: TurnRequest, controls: Controls): Promise<TurnOutcome> {
    let ending = { keepWarm: false, usedTools: true };
    try {
      const claude = await pool.acquire(request);
      if (!claude) return failed({ kind: "session-missing" });
      for (const text of claude.warnings) request.onEvent({ kind: "warning", text });
      const { clean, ...outcome } = await driveTurn(claude, request, controls);
      ending = { keepWarm: clean, usedTools: outcome.usedTools };
      return outcome;
    } catch (err) {
      if (hasCode(err, "sandbox_unavailable")) return failed({ kind: "sandbox", detail: messageOf(err) });
      if (isDiskFull(err)) return failed({ kind: "sandbox", detail: "The disk is full. Free some space." });
      deps.log.error({ err, thread: request.threadId }, "turn could not be run");
      return failed({ kind: "crashed", detail: messageOf(err) });
    } finally {
      await pool.release(request.threadId, ending);
    }
  }

  return {
    run(request) {
      const interruption = new AbortController();
      const early: [string, TurnInput?][] = [];
      let add = (messageId: string, input?: TurnInput) => void early.push([messageId, input]);
      const outcome = runInPool(request, {
        interrupted: interruption.signal,
        onMessage(send) {
          add = (messageId, input) => void send(messageId, input);
          for (const message of early) send(...message);
        },
      });
      return {
        outcome,
        add: (messageId, input) => add(messageId, input),
        withdraw: (messageId) => add(messageId),
        interrupt: () => interruption.abort(),
      };
    },

    async warm(request) {
      if (deps.idleMs === 0 || pool.processOf(request.threadId) || !pool.hasRoom()) return;
      const claude = await pool.acquire({ ...request, ...UNATTENDED }).catch(() => undefined);
      // Only when it is first spoken to does the CLI load its tools and settings.
      claude?.write({ type: "control_request", request_id: randomUUID(), request: { subtype: "initialize" } });
      await pool.release(request.threadId, { keepWarm: true, usedTools: false });
    },

    async checkpoint(threadId, session) {
      const claude = pool.processOf(threadId);
      return claude && standsAt(claude, session) ? claude.transcript.checkpoint() : undefined;
    },

    async readFile(threadId, path, maxBytes) {
      const claude = pool.processOf(threadId);
      if (!claude) throw new TandemError("not_found", `The sandbox that has ${path} has ended.`);
      return claude.readFile(path, maxBytes);
    },

    processes: pool.list,

    retire: (whose) =>
      pool.retire((threadId, owner) =>
        "threadId" in whose ? threadId === whose.threadId : owner === whose.definitionId,
      ),

    async forget(threadId) {
      await pool.retire((thread) => thread === threadId);
      await deps.folders.removeThread(threadId);
    },

    close: () => pool.retire(() => true),
  };
}
