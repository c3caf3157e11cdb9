import type { Nodes } from "../budgets/spend-reservations.ts";
import type { Inbound, InboundHeader, TurnWork } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import type { Reason } from "../core/reasons.ts";
import type { Tx } from "../db/database.ts";
import type { Work } from "../queue/lanes.ts";
import type { Hold } from "./holds.ts";

/** Which machine a thread runs on. A cluster has its own in `cluster/placement.ts`. */
export interface Placement extends Nodes {
  /** Places the work's thread, and says whether that is here. If not, the work has been passed on. */
  runsHere(work: Work<TurnWork>): Promise<boolean>;
  whyNotHere(agent: Agent): Reason | undefined;
  /** Gives a thread to a machine that `hold` does not apply to, if there is one. Says whether it did. */
  passOn(tx: Tx, inbound: Inbound, hold: Hold): Promise<boolean>;
  /** The ids of the other machines that are running, and of those among them that begin turns. */
  otherNodes(): { alive: string[]; takingTurns: string[] };
  /** Whether any machine begins turns. */
  isServed(): boolean;
  /** This machine is full. A thread that is here only for a process started ahead may go to any that has room. */
  letGoIfNew(tx: Tx, inbound: InboundHeader): Promise<void>;
  moveHere(tx: Tx, threadId: string): Promise<void>;
  forget(tx: Tx, threadId: string): Promise<void>;
  /** Whether the thread is placed on another machine, and that is running. */
  isElsewhere(tx: Tx, threadId: string): Promise<boolean>;
  /** Notes that a turn has left the thread's files on this machine. */
  noteTurn(tx: Tx, threadId: string): Promise<void>;
  /** Whether the thread's last turn left its files on another machine. */
  hasMoved(tx: Tx, threadId: string): Promise<boolean>;
}

export const ONE_MACHINE: Placement = {
  nodeId: "",
  liveNodeIds: () => [],
  runsHere: async () => true,
  whyNotHere: () => undefined,
  passOn: async () => false,
  otherNodes: () => ({ alive: [], takingTurns: [] }),
  isServed: () => true,
  async letGoIfNew() {},
  async moveHere() {},
  async forget() {},
  isElsewhere: async () => false,
  async noteTurn() {},
  hasMoved: async () => false,
};
