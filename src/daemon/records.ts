import { allowedTools, pendingApprovals } from "../approvals/approvals.ts";
import { usageByDayAndAgent } from "../budgets/spend.ts";
import * as history from "../conversations/history.ts";
import { loadThread } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import type { Db } from "../db/database.ts";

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
