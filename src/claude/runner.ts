import { randomUUID } from "node:crypto";
import { hasCode, isDiskFull, messageOf, TandemError } from "../core/errors.ts";
import type { TurnRecorder } from "../core/ports/changes.ts";
import type { TurnFailure, TurnInput, TurnOutcome, TurnRequest, TurnRunner } from "../core/ports/turn.ts";
import { describeMissing } from "../core/project-tools.ts";
import { quoted } from "../core/text.ts";
import { createPool, isAtCheckpoint, type PoolDeps, type PoolUser } from "./pool/pool.ts";
import { type Controls, driveTurn, unlessAborted } from "./turn.ts";

const failed = (failure: TurnFailure): TurnOutcome => ({ answers: [], failure, usedTools: false });

/** For a process that has had no message, and so has nothing to report or to ask. */
const UNATTENDED = {
  onEvent() {},
  onBackgroundReply() {},
  onBackground() {},
  decide: async () => ({ allow: false, reason: "No turn has begun." }) as const,
};

/** The CLI reports a call that it was interrupted in as one that the person has refused. */
const MADE_WAY = "Interrupted to make room for another turn. This one goes on when its request is answered.";

/** The same request, of whose tool calls and further messages the recorder hears. */
function withRecorder(request: TurnRequest, recorder: TurnRecorder): TurnRequest {
  return {
    ...request,
    decide: (call, signal) => recorder.whileAsking(call.tool, request.decide(call, signal)),
    onEvent(event, messageId) {
      recorder.onEvent(event, messageId);
      request.onEvent(event, messageId);
    },
  };
}

/** Runs turns of the real CLI, each inside the sandbox. There is no other way for it to start one. */
export function createRunner(deps: PoolDeps): TurnRunner {
  const pool = createPool(deps);

  async function runInPool(given: TurnRequest, controls: Controls, user: PoolUser): Promise<TurnOutcome> {
    // Disposed of after the release, whose sweep may rename files.
    await using recorder = await deps.workspaces.changes.recordTurn(given);
    const request = withRecorder(given, recorder);
    let ending = { keepWarm: false, usedTools: true };
    try {
      deps.folders.requireWritable();
      const warm = pool.processOf(request.threadId);
      const claude = await pool.acquire({ ...request, interrupted: controls.interrupted }, { user });
      if (!claude) return failed({ kind: "session-missing" });
      await recorder.begin(claude.workspace.writable);
      if (request.input.kind === "message") {
        const checked = claude.mcpServers?.check(claude.ask, { isNew: claude !== warm });
        const servers = checked && (await unlessAborted(checked, controls.interrupted));
        for (const text of servers?.missing ?? []) request.onEvent({ kind: "warning", text });
        const remarks = claude.workspace.takeRemarks?.() ?? [];
        for (const { text, key } of remarks) request.onNotice?.(text, key);
        const said = [claude.setupFault ?? [], remarks.map(({ text }) => text), servers?.news ?? []].flat();
        const preface = [request.input.preface, ...said.map((text) => `Tandem says: ${quoted(text)}`)].join("\n");
        request.input = { ...request.input, preface };
        claude.setupFault = undefined;
      }
      for (const text of claude.warnings) request.onEvent({ kind: "warning", text });
      const missing = describeMissing(request.agent, claude.rules.project);
      if (missing) request.onNotice?.(missing.text, missing.key);
      const { clean, ...outcome } = await driveTurn(claude, request, controls);
      if (clean) claude.servers.resume();
      if (claude.frozen) request.onEvent({ kind: "warning", text: `${claude.frozen}, so its process was ended.` });
      ending = { keepWarm: clean, usedTools: outcome.usedTools };
      return outcome;
    } catch (err) {
      if (hasCode(err, "sandbox_unavailable")) return failed({ kind: "sandbox", detail: messageOf(err) });
      if (isDiskFull(err)) return failed({ kind: "sandbox", detail: "The disk is full. Free some space." });
      const readOnly = deps.folders.whyReadOnly(err);
      if (readOnly) return failed({ kind: "sandbox", detail: readOnly });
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
      const controls: Controls = {
        interrupted: interruption.signal,
        onMessage(send) {
          add = (messageId, input) => void send(messageId, input);
          for (const message of early) send(...message);
        },
      };
      const requests = new Set<Disposable>();
      let isParked = false;
      const user: PoolUser = {
        isAsking: () => requests.size > 0,
        park() {
          isParked = true;
          interruption.abort();
        },
      };
      const onEvent: TurnRequest["onEvent"] = (event, messageId) => {
        const isCutOff = isParked && event.kind === "tool_result" && !event.ok;
        request.onEvent(isCutOff ? { ...event, preview: MADE_WAY } : event, messageId);
      };
      return {
        outcome: runInPool({ ...request, onEvent }, controls, user).then((outcome) =>
          isParked && outcome.failure?.kind === "interrupted"
            ? { ...outcome, failure: { kind: "interrupted", isParked } }
            : outcome,
        ),
        awaitPerson() {
          const request = { [Symbol.dispose]: () => void requests.delete(request) };
          requests.add(request);
          return request;
        },
        add: (messageId, input) => add(messageId, input),
        withdraw: (messageId) => add(messageId),
        interrupt: () => interruption.abort(),
      };
    },

    async warm(request, { isSpare = false } = {}) {
      if (!(await deps.workspaces.isReady(request))) return;
      if (deps.idleMs === 0 || !pool.mayWarm(request.threadId, isSpare)) return;
      const claude = await pool.acquire({ ...request, ...UNATTENDED }, { isSpare }).catch(() => undefined);
      // Only when it is first spoken to does the CLI load its tools and settings.
      claude?.write({ type: "control_request", request_id: randomUUID(), request: { subtype: "initialize" } });
      await pool.release(request.threadId, { keepWarm: true, usedTools: false });
    },

    async checkpoint(threadId, session) {
      const claude = pool.processOf(threadId);
      return claude && isAtCheckpoint(claude, session) ? claude.transcript.checkpoint() : undefined;
    },

    async readFile(threadId, path, maxBytes) {
      const claude = pool.processOf(threadId);
      if (!claude) throw new TandemError("not_found", `The sandbox that has ${path} has ended.`);
      return claude.readFile(path, maxBytes);
    },

    webServersOf(threadId) {
      const claude = pool.processOf(threadId);
      return claude?.exitReason === undefined ? claude?.servers : undefined;
    },

    processes: pool.list,
    markStale: pool.markStale,

    retire: (whose) =>
      pool.retire(({ threadId, agent, isSpare }) => {
        if ("isSpare" in whose) return isSpare === true;
        return "threadId" in whose ? threadId === whose.threadId : agent.definitionId === whose.definitionId;
      }),

    async forget(threadId) {
      await pool.retire((slot) => slot.threadId === threadId);
      await deps.folders.removeThread(threadId);
      await deps.workspaces.changes.forget(threadId);
    },

    close: () => pool.retire(() => true),
  };
}
