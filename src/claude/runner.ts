import { createHash, randomUUID } from "node:crypto";
import type { Agent } from "../core/agent.ts";
import { hasCode, isDiskFull, messageOf, TandemError } from "../core/errors.ts";
import type { TurnRecorder } from "../core/ports/changes.ts";
import type { TurnFailure, TurnInput, TurnOutcome, TurnRequest, TurnRunner } from "../core/ports/turn.ts";
import { describeMissing } from "../core/project-tools.ts";
import { quoted } from "../core/text.ts";
import {
  type ClaudeProcess,
  type ClaudeProcessDeps,
  type ProcessRequest,
  startClaudeProcess,
} from "./claude-process.ts";
import { type Controls, driveTurn } from "./turn.ts";
import { readWorkspaceRules, type WorkspaceRules } from "./workspace-rules.ts";

/** How long an idle process is kept for the sake of background tasks and web servers that are still running. */
const BACKGROUND_LIMIT_MS = 12 * 3600_000;

const failed = (failure: TurnFailure): TurnOutcome => ({ answers: [], failure, usedTools: false });

/** For a process that has had no message, and so has nothing to report or to ask. */
const UNATTENDED = {
  onEvent() {},
  onBackgroundReply() {},
  onBackground() {},
  decide: async () => ({ allow: false, reason: "No turn has begun." }) as const,
};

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

  async function runInPool(given: TurnRequest, controls: Controls): Promise<TurnOutcome> {
    // Disposed of after the release, whose sweep may rename files.
    await using recorder = await deps.workspaces.changes.recordTurn(given);
    const request = withRecorder(given, recorder);
    let ending = { keepWarm: false, usedTools: true };
    try {
      const claude = await pool.acquire({ ...request, interrupted: controls.interrupted });
      if (!claude) return failed({ kind: "session-missing" });
      await recorder.begin(claude.workspace.writable);
      if (claude.setupFault && request.input.kind === "message") {
        request.input = {
          ...request.input,
          preface: `${request.input.preface}\nTandem says: ${quoted(claude.setupFault)}`,
        };
        claude.setupFault = undefined;
      }
      for (const text of claude.warnings) request.onEvent({ kind: "warning", text });
      const missing = describeMissing(request.agent, claude.rules.project);
      if (missing) request.onNotice?.(missing.text, missing.key);
      const { clean, ...outcome } = await driveTurn(claude, request, controls);
      if (clean) claude.servers.resume();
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
      if (!(await deps.workspaces.isReady(request))) return;
      if (deps.idleMs === 0 || pool.processOf(request.threadId) || !pool.hasRoom()) return;
      const claude = await pool.acquire({ ...request, ...UNATTENDED }).catch(() => undefined);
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
      pool.retire((threadId, owner) =>
        "threadId" in whose ? threadId === whose.threadId : owner === whose.definitionId,
      ),

    async forget(threadId) {
      await pool.retire((thread) => thread === threadId);
      await deps.folders.removeThread(threadId);
      await deps.workspaces.changes.forget(threadId);
    },

    close: () => pool.retire(() => true),
  };
}

export interface PoolDeps extends ClaudeProcessDeps {
  /** For running and warm processes together. Must be at least the number of turns that run at once. */
  maxProcesses: number;
  idleMs: number;
}

interface Slot {
  agent: Agent;
  audience: string;
  /** Absent once the process is to serve no further turn. */
  fingerprint?: string;
  /** Absent while the process starts. */
  claude?: ClaudeProcess;
  /** Absent while a turn has the process. */
  idle?: { since: number; timer: NodeJS.Timeout };
  retired?: boolean;
}

/** Keeps one process for each recent thread, up to a cap. */
function createPool(deps: PoolDeps) {
  /** By thread, the least recently used first. */
  const slots = new Map<string, Slot>();

  /** By thread, the processes that are on their way out. The next one needs the same folder. */
  const ending = new Map<string, Promise<void>>();

  async function evict(threadId: string): Promise<void> {
    const slot = slots.get(threadId);
    slots.delete(threadId);
    clearTimeout(slot?.idle?.timer);
    if (!slot?.claude) return;
    ending.set(threadId, slot.claude.dispose());
    await ending.get(threadId)?.finally(() => ending.delete(threadId));
  }

  function makeRoom(): Promise<void> | undefined {
    if (slots.size <= deps.maxProcesses) return undefined;
    const idle = [...slots].filter(([, slot]) => slot.idle);
    const [threadId] = idle.find(([, slot]) => !slot.claude?.hasBackground) ?? idle[0] ?? [];
    return threadId === undefined ? undefined : evict(threadId);
  }

  function markIdle(threadId: string, slot: Slot, since: number): void {
    const expire = () => {
      const isAtWork = slot.claude?.hasBackground || slot.claude?.servers.isProbing();
      const isNeeded = isAtWork && performance.now() - since < BACKGROUND_LIMIT_MS;
      return isNeeded ? markIdle(threadId, slot, since) : void evict(threadId);
    };
    slot.idle = { since, timer: setTimeout(expire, deps.idleMs) };
  }

  return {
    processOf: (threadId: string) => slots.get(threadId)?.claude,

    list: () =>
      [...slots].map(([threadId, { agent, audience, claude }]) => ({
        threadId,
        agent,
        audience,
        hasBackground: Boolean(claude?.hasBackground),
      })),

    markStale: (threadId: string) => void delete slots.get(threadId)?.fingerprint,

    /** Whether one more process can start without ending any that is at work. */
    hasRoom: () =>
      slots.size < deps.maxProcesses || slots.values().some((slot) => slot.idle && !slot.claude?.hasBackground),

    /** The thread's warm process if it stands at the checkpoint and its sandbox holds, else a new one. Follow with `release`. */
    async acquire(request: ProcessRequest): Promise<ClaudeProcess | undefined> {
      const { threadId, agent, audience, session } = request;
      const rules = { ...readWorkspaceRules(agent), project: deps.readProjectTools(agent) };
      const slot: Slot = { agent, audience, fingerprint: fingerprintOf(request, rules) };
      const old = slots.get(threadId);
      clearTimeout(old?.idle?.timer);
      slots.delete(threadId);
      slots.set(threadId, slot);
      const warm = old?.fingerprint === slot.fingerprint ? old?.claude : undefined;
      if (warm && isAtCheckpoint(warm, session) && !warm.isStale() && (await warm.workspace.beginTurn())) {
        slot.claude = warm;
      } else {
        await Promise.all([old?.claude?.dispose(), ending.get(threadId), makeRoom()]);
        slot.claude = await startClaudeProcess(deps, request, rules);
      }
      return slot.claude;
    },

    async release(threadId: string, { keepWarm, usedTools }: { keepWarm: boolean; usedTools: boolean }): Promise<void> {
      const slot = slots.get(threadId);
      if (keepWarm) await slot?.claude?.workspace.endTurn({ usedTools });
      // A process that could not reach an MCP server never tries again, so the next turn gets a new one.
      const isWhole = slot?.claude && (!slot.claude.lacksTools || slot.claude.hasBackground);
      if (keepWarm && isWhole && !slot.retired) markIdle(threadId, slot, performance.now());
      else await evict(threadId);
    },

    /** Ends the matching processes: the idle ones now, the others when they are released. */
    async retire(matches: (threadId: string, definitionId: string) => boolean): Promise<void> {
      const matching = [...slots].filter(([threadId, slot]) => matches(threadId, slot.agent.definitionId));
      for (const [, slot] of matching) slot.retired = true;
      await Promise.all(matching.filter(([, slot]) => slot.idle).map(([threadId]) => evict(threadId)));
    },
  };
}

function isAtCheckpoint(claude: ClaudeProcess, session: { id: string; bytes: number }): boolean {
  const { exitReason, sessionId, transcript } = claude;
  // One empty session is as good as another: its id is stored only with its first checkpoint.
  const isSame = sessionId === session.id || session.bytes === 0;
  return exitReason === undefined && isSame && transcript.length === session.bytes;
}

/** Covers all that is fixed when a process starts. */
function fingerprintOf(
  { agent, audience, env, credentialKind, gateway }: ProcessRequest,
  rules: WorkspaceRules,
): string {
  return createHash("sha256")
    .update(JSON.stringify([agent, audience, env, credentialKind, gateway.remoteServers, gateway.hostSecrets, rules]))
    .digest("hex");
}
