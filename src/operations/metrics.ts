import { dayOf } from "../budgets/spend.ts";
import { OPEN_STATES } from "../core/message.ts";
import type { TurnSummary } from "../core/ports/turn.ts";
import type { Db } from "../db/database.ts";
import { kindOf } from "../queue/engine.ts";

/** Figures in Prometheus' text format. The library is loaded by the first turn or the first scrape. */
export function createMetrics({ db }: { db: Db }) {
  let loading: ReturnType<typeof register> | undefined;
  const loaded = () => (loading ??= register(db));

  return {
    countTurn({ agent, outcome, ms }: TurnSummary): void {
      void loaded().then(({ turns, durations }) => {
        turns.inc({ agent, outcome });
        durations.observe(ms / 1000);
      });
    },

    async scrape(): Promise<{ text: string; contentType: string }> {
      const { registry } = await loaded();
      return { text: await registry.metrics(), contentType: registry.contentType };
    },
  };
}

async function register(db: Db) {
  const { Counter, Gauge, Histogram, Registry } = await import("@prometheus-io/client");
  const registry = new Registry();
  const registers = [registry];

  /** A figure that is read at each scrape. With a label, `read` gives a value for each. */
  function gauge(name: string, help: string, label: string | undefined, read: () => Promise<Record<string, number>>) {
    new Gauge({
      name,
      help,
      registers,
      labelNames: label ? [label] : [],
      async collect() {
        const values = await read();
        this.reset();
        for (const [key, value] of Object.entries(values)) this.set(label ? { [label]: key } : {}, value);
      },
    });
  }

  gauge("tandem_open_messages", "Messages that are not yet answered", "state", async () => {
    const open = await openMessages(db);
    return Object.fromEntries(OPEN_STATES.map((state) => [state, open.get(state)?.count ?? 0]));
  });
  gauge("tandem_oldest_open_message_seconds", "The age of the oldest of them", "state", async () => {
    const open = await openMessages(db);
    return Object.fromEntries(OPEN_STATES.map((state) => [state, open.get(state)?.seconds ?? 0]));
  });
  gauge("tandem_work", "Work in the lanes, deliveries and standing work included", "kind", () => workByKind(db));
  gauge("tandem_spend_today_usd", "What model calls have cost since midnight", "agent", () => spendByAgent(db));
  gauge("process_resident_memory_bytes", "The daemon's own memory", undefined, async () => ({
    rss: process.memoryUsage.rss(),
  }));
  gauge("process_start_time_seconds", "When the daemon started", undefined, async () => ({
    start: Math.round(performance.timeOrigin / 1000),
  }));

  return {
    registry,
    turns: new Counter({
      name: "tandem_turns_total",
      help: "Attempts at a turn on this node, by how they ended",
      labelNames: ["agent", "outcome"],
      registers,
    }),
    durations: new Histogram({
      name: "tandem_turn_seconds",
      help: "How long they took",
      buckets: [0.25, 1, 5, 15, 60, 300, 1800],
      registers,
    }),
  };
}

async function openMessages(db: Db) {
  const rows = await db
    .selectFrom("messages")
    .select(({ fn }) => ["state", fn.countAll().as("count"), fn.min("created_at").as("since")])
    .where("state", "in", OPEN_STATES)
    .groupBy("state")
    .execute();
  const figures = ({ count, since }: (typeof rows)[number]) => ({
    count: Number(count),
    seconds: (Date.now() - Date.parse(since)) / 1000,
  });
  return new Map(rows.map((row) => [row.state, figures(row)]));
}

async function workByKind(db: Db): Promise<Record<string, number>> {
  const rows = await db
    .selectFrom("work")
    .select(({ fn }) => ["lane", fn.countAll().as("count")])
    .groupBy("lane")
    .execute();
  const counts: Record<string, number> = { turn: 0, send: 0 };
  for (const { lane, count } of rows) {
    const kind = kindOf(lane);
    counts[kind] = (counts[kind] ?? 0) + Number(count);
  }
  return counts;
}

async function spendByAgent(db: Db): Promise<Record<string, number>> {
  const rows = await db
    .selectFrom("daily_spend")
    .select(({ fn }) => ["agent", fn.sum<number>("cost_usd").as("usd")])
    .where("day", "=", dayOf(new Date()))
    .groupBy("agent")
    .execute();
  return Object.fromEntries(rows.map(({ agent, usd }) => [agent, usd]));
}
