import type { Agent } from "./agent.ts";
/** When a job runs: on a cron pattern, or once `at` a time. `tz` defaults to the machine's zone. */
export interface Schedule {
  cron?: string;
  at?: string;
  tz?: string;
}

/** What a job note says. */
export interface JobSpec {
  id: string;
  name?: string;
  channel: string;
  message: string;
  schedule: Schedule;
  /** A shell command. The message is sent only if it succeeds, and with its output. */
  when?: string;
  enabled: boolean;
  /** It came with an import, and is not enabled until the owner confirms it. */
  awaitsOwner?: boolean;
  createdAt: string;
  subject?: string;
  deliverTo?: string;
  /** For a job that an agent made: its definition, and the thread that it was in. */
  madeBy?: string;
  threadId?: string;
  /** For a job that was made in a group: who asked for it. */
  person?: string;
  /** For a one-off that an agent made: its place in the chain of the message that it was working on. */
  originId?: string;
  hops: number;
}

/** A job's `when`, to be run in the sandbox that an agent has for an audience. */
export interface CheckRequest {
  agent: Agent;
  audience: string;
  threadId?: string;
  command: string;
}

/** Only a command that exits with 1 has found nothing. Any other failure is a fault, as with grep and diff. */
export type CheckResult = { is: "news"; output: string } | { is: "nothing" } | { is: "fault"; detail: string };

/** The wall clock has jumped back. */
export interface SetBack {
  byMs: number;
  /** It now shows a time that is known to have passed, so it is more likely wrong than put right. */
  isBehind: boolean;
}
