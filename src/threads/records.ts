import type { Db } from "../db/database.ts";
import type { Agent } from "../model/agent.ts";
import { allowedTools, pendingApprovals } from "./approvals.ts";
import * as history from "./history.ts";
import { loadThread } from "./rows.ts";
import { usageByDayAndAgent } from "./spend.ts";

/** All that can be asked about conversations without changing them. */
export function createRecords({ db }: { db: Db }) {
  return {
    messages: (query: history.PageQuery) => history.listMessages(db, query),
    hasHistory: (channel: string) => history.hasHistory(db, channel),
    timeline: (messageId: string) => history.timelineOf(db, messageId),
    file: (id: string) => history.loadFile(db, id),
    list: (query: Parameters<typeof history.listThreads>[1]) => history.listThreads(db, query),
    get: async (id: string) => history.describeThread(await loadThread(db, id)),
    holds: () => history.listHolds(db),
    activity: () => history.activityByAgent(db),
    approvals: () => pendingApprovals(db).execute(),
    allowedTools: (agent: Agent) => allowedTools(db, agent),
    usage: (days: number) => usageByDayAndAgent(db, days),
  };
}
