import { addAbortListener } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { findAgentById, requireAgent } from "../agents/roster.ts";
import { loadThread, noSuchThread } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { type Audiences, EVERYONE, FIRST_OWNER, includes, ownAudience } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { Revocations } from "../core/ports/revocation.ts";
import type { TerminalInfo, TerminalMode, TerminalOptions } from "../core/ports/terminal.ts";
import { within } from "../db/audience.ts";
import type { Db } from "../db/database.ts";
import type { Basics } from "../queue/lanes.ts";
import type { HeldThread } from "./program.ts";
import type { TakeOvers } from "./take-over.ts";
import { createTerminal, type Joinable, type Terminal } from "./terminal.ts";

/** For terminals that have a sandbox, and again for those that only watch. */
const MAX_TERMINALS = 8;
/** A viewer who was away, or not yet there, can still learn why one of these ended. */
const MAX_REMEMBERED = 100;
const REVOKED = "The sign-in or token that opened the terminal is no longer valid.";
const STOPPING = "Tandem is stopping.";

interface TerminalsDeps extends Basics<"db" | "log"> {
  runProgram(terminal: Terminal, thread?: HeldThread): Promise<void>;
  watch(terminal: Terminal): Promise<void>;
  takeOvers: TakeOvers;
  revocations: Revocations;
}

/** The terminals that a request can reach: this machine's, or those of a whole cluster. */
export interface Terminals {
  open(agentName: string, options: TerminalOptions): Promise<Joinable>;
  get(id: string): Joinable | Promise<Joinable>;
  describe(id: string): TerminalInfo | Promise<TerminalInfo>;
  list(): TerminalInfo[] | Promise<TerminalInfo[]>;
  end(id: string): Promise<void>;
}

export type LocalTerminals = ReturnType<typeof createTerminals>;

/** The open terminals. They live in this process alone, so none comes back after a restart. */
export function createTerminals({ db, log, runProgram, watch, takeOvers, revocations }: TerminalsDeps) {
  const open = new Map<Terminal, Promise<void>>();
  const run: Record<TerminalMode, (terminal: Terminal) => Promise<void>> = {
    watch,
    shell: runProgram,
    "take-over": (terminal) => takeOvers.hold(terminal, (thread) => runProgram(terminal, thread)),
  };
  let ended: TerminalInfo[] = [];
  let isClosed = false;

  async function live(terminal: Terminal, { principalId }: TerminalOptions): Promise<void> {
    // What was typed goes on running without a viewer, so the terminal itself ends with whoever opened it.
    using lease = revocations.lease({ id: principalId });
    using _ending = lease && addAbortListener(lease.revoked, () => terminal.end(REVOKED));
    const about = { terminal: terminal.id, agent: terminal.agent.name, mode: terminal.mode };
    log.info(about, "terminal opened");
    let failure: string | undefined;
    try {
      await run[terminal.mode](terminal);
    } catch (err) {
      if (!(err instanceof TandemError)) log.error({ ...about, err }, "terminal failed");
      failure = err instanceof TandemError ? err.message : "The terminal failed. The daemon's log has the cause.";
    }
    open.delete(terminal);
    terminal.finish(failure);
    ended = [...ended, { ...terminal.info(), viewers: 0 }].slice(-MAX_REMEMBERED);
    log.info(about, "terminal ended");
  }

  const all = () => [...open.keys()];

  function get(id: string): Terminal {
    const terminal = all().find((one) => one.id === id);
    if (terminal) return terminal;
    throw new TandemError("not_found", "That terminal has ended, or Tandem has restarted since. Open a new one.");
  }

  async function end(terminals: Terminal[], reason: string): Promise<void> {
    for (const terminal of terminals) terminal.end(reason);
    await Promise.all(terminals.map((terminal) => open.get(terminal)));
  }

  return {
    get,
    list: () => all().map((terminal) => terminal.info()),
    all,
    describe: (id: string) => ended.find((one) => one.id === id) ?? get(id).info(),
    end: (id: string) => end([get(id)], "The terminal was closed."),
    sweep: takeOvers.sweep,

    /** A thread has one take-over at a time, so asking for a second gives the first. */
    async open(agentName: string, options: TerminalOptions): Promise<Terminal> {
      const { mode } = options;
      const agent = await requireAgent(db, agentName);
      const threadId = await threadFor(db, agent, options);
      const { audiences } = options;
      const own = audiences === EVERYONE && mode === "watch" ? EVERYONE : ownAudience(audiences);
      const audience = threadId === undefined ? own : (await loadThread(db, threadId)).audience;
      if (isClosed) throw new TandemError("not_running", `${STOPPING} Try again when it is back.`);
      const rivals = all().filter((one) => (one.mode === "watch") === (mode === "watch") && !one.signal.aborted);
      const same = rivals.find((one) => one.mode === "take-over" && one.mode === mode && one.threadId === threadId);
      if (same) return same;
      if (rivals.length >= MAX_TERMINALS) {
        throw new TandemError("limit_reached", `${MAX_TERMINALS} terminals of this kind are open. Close one first.`);
      }
      const terminal = createTerminal(agent, audience, { ...options, threadId });
      open.set(terminal, live(terminal, options));
      return terminal;
    },

    /** A sandbox keeps the reach that it started with, so it must not outlive a change. A budget is read at each call. */
    async review(definitionId?: string): Promise<void> {
      const withoutBudget = (agent: Agent) => ({ ...agent, dailyBudgetUsd: undefined });
      const reviewed = all().filter(({ agent }) => agent.definitionId === (definitionId ?? agent.definitionId));
      await Promise.all(
        reviewed.map(async (terminal) => {
          const now = await findAgentById(db, terminal.agent.definitionId);
          if (!now) return end([terminal], "The agent was removed.");
          if (!isDeepStrictEqual(withoutBudget(terminal.agent), withoutBudget(now)))
            await end([terminal], "The agent was changed. Open a new terminal to go on.");
        }),
      );
    },

    close(): Promise<void> {
      isClosed = true;
      return end(all(), STOPPING);
    },
  };
}

/** A take-over, or a shell in a checkout, that names no thread gets the caller's own that was last active. */
export async function threadFor(
  db: Db,
  agent: Agent,
  { mode, threadId, audiences }: TerminalOptions,
): Promise<string | undefined> {
  const isInCheckout = mode === "shell" && agent.checkout === "per-thread";
  if (threadId !== undefined) {
    if (mode === "shell" && !isInCheckout)
      throw new TandemError("invalid_request", `A shell has no thread. Leave out "threadId".`);
    const thread = await loadThread(db, threadId);
    if (!includes(audiences, thread.audience)) throw noSuchThread(threadId);
    if (thread.definition_id === agent.definitionId) return threadId;
    throw new TandemError("invalid_request", `That thread's session is not ${agent.name}'s. Choose one of its own.`);
  }
  if (mode !== "take-over" && !isInCheckout) return undefined;
  const latest = await latestThreadOf(db, agent, audiences);
  if (latest) return latest;
  throw new TandemError("not_found", `${agent.name} has no thread yet. Send it a message first.`);
}

export async function latestThreadOf(
  db: Db,
  { definitionId }: Agent,
  audiences: Audiences,
): Promise<string | undefined> {
  const thread = await db
    .selectFrom("threads")
    .select("id")
    .where("definition_id", "=", definitionId)
    .where(within(audiences === EVERYONE ? { own: FIRST_OWNER, withGroups: true } : audiences))
    .orderBy(({ fn }) => fn.coalesce("last_turn_at", "started_at"), "desc")
    .limit(1)
    .executeTakeFirst();
  return thread?.id;
}
