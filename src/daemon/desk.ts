import type { Answering } from "../approvals/answering.ts";
import { type Approval, askAgain, type Decision, pendingApprovals } from "../approvals/approvals.ts";
import type { Meter } from "../budgets/meter.ts";
import { testChannel } from "../channels/dry-run.ts";
import { type Control, openMessages } from "../conversations/control.ts";
import { recentFailures, refusedHosts } from "../conversations/recent-failures.ts";
import { type Inbound, loadInbound, type Selection } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import type { Credentials } from "../credentials/credentials.ts";
import { type Db, transact } from "../db/database.ts";
import type { Background } from "../turns/background.ts";
import { type Holds, holdScope } from "../turns/holds.ts";

/** Throws if the caller has no business in this channel. */
type Guard = (channel: string) => void;

export interface DeskDeps {
  db: Db;
  background: Background;
  control: Control;
  answering: Answering;
  holds: Holds;
  meter: Meter;
  credentials: Credentials;
  runner: TurnRunner;
}

/** What people ask for from outside a chat, each in a transaction of its own. */
export function createDesk({ db, background, control, answering, holds, meter, credentials, runner }: DeskDeps) {
  const onMessage =
    (act: Control["cancel"]) =>
    (id: string, guard: Guard): Promise<Inbound> =>
      transact(db, async (tx) => {
        const inbound = await loadInbound(tx, id);
        guard(inbound.channel);
        await act(tx, inbound);
        return inbound;
      });

  return {
    stop: (threads: Selection) => transact(db, (tx) => control.stop(tx, threads)),
    cancel: onMessage(control.cancel),
    retry: onMessage(control.retry),

    /** Cancels those of the messages waiting in a thread, or else in a channel, that `applies` to. Says how many. */
    cancelWaiting: (threadOrChannel: string, applies: (inbound: Inbound) => boolean): Promise<number> =>
      transact(db, async (tx) => {
        const open = [
          ...(await openMessages(tx, { id: threadOrChannel })),
          ...(await openMessages(tx, { channel: threadOrChannel })),
        ];
        const waiting = open.filter((inbound) => inbound.state !== "running" && applies(inbound));
        for (const inbound of waiting) await control.cancel(tx, inbound);
        return waiting.length;
      }),

    probeHolds: holds.probeAll,
    failures: () => recentFailures(db),
    refusedHosts: (agent: Agent) => refusedHosts(db, agent),
    testChannel: (channel: string) => testChannel({ db, credentials, holds }, channel),

    /** Deals with what the daemon before left. A restart is also how a sandbox or the environment gets mended. */
    async resume(): Promise<void> {
      await background.sweep({ atStart: true });
      await meter.sweep();
      await holds.probeAll();
    },

    askAgain: (agent: Agent, tool: string) => askAgain(db, agent, tool),

    /** Has held work look again, after the owner has changed a setting, a channel or the named credential. */
    reconsider: (credential?: string) => holds.reconsider(credential && holdScope.credential(credential)),

    decide: (id: string, decision: Decision, guard: Guard): Promise<Approval> =>
      transact(db, async (tx) => {
        const approval = await pendingApprovals(tx).where("id", "=", id).executeTakeFirst();
        if (!approval)
          throw new TandemError("not_found", `No request "${id}" is waiting. It may have been answered, or run out.`);
        guard(approval.channel);
        await answering.takeDecision(tx, approval, decision);
        return approval;
      }),

    /** Follows a change to what a definition serves. Its processes end, and so does the work of one that is gone. */
    async onAgentChange(definitionId: string, { removed }: { removed: boolean }): Promise<void> {
      if (removed)
        await transact(db, (tx) => control.stopAll(tx, { definition_id: definitionId }, "The agent was removed."));
      await runner.retire({ definitionId });
      await holds.reconsider(holdScope.sandbox({ definitionId }));
    },
  };
}
