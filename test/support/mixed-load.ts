import { setTimeout as sleep } from "node:timers/promises";
import { expect, vi } from "vitest";
import { answer, bash, say } from "../../src/demo/moves.ts";

// Tasks of every kind that keep coming, whatever happens to the daemon, and the check that each was answered whole.

const TASK = /^task (\w+-\d+)$/;
const opening = (task) => `Starting on ${task}.`;
const ending = (task) => `${Array.from({ length: 12 }, (_, n) => `word${n}`).join(" ")}, and that is all for ${task}.`;

export const AGENTS = [
  { name: "talker" },
  { name: "worker" },
  { name: "noter" },
  { name: "timed" },
  { name: "careful", permissions: "ask" },
  { name: "boss", delegates: "helper" },
  { name: "helper" },
];

/** What an agent does between its opening and its ending, if anything. */
const TOOLS = {
  worker: () => bash("echo done"),
  careful: (task) => bash(`touch ${task}`),
  boss: (task) => ({
    tool: "mcp__tandem__delegate",
    input: { agent: "helper", text: `task ${task.replace("boss", "helper")}` },
  }),
};

/** Works on the latest task as a model would: it goes on from what its transcript has, and repeats a failed call. */
export function direct({ texts, json }) {
  const latest = texts.findLast((text) => TASK.test(text) || text.startsWith("[callback]"));
  const task = TASK.exec(latest ?? "")?.[1];
  if (!task) return say("Noted.");
  const tool = TOOLS[task.split("-")[0]]?.(task);
  // A nudge quotes the task too.
  const since = json.split(new RegExp(`(?<!\\\\)"task ${task}`)).at(-1);
  const words = since.includes(opening(task)) ? [] : [{ text: opening(task) }];
  // A call fails if the database is down, or if its turn is cut off.
  const count = (text) => since.split(text).length;
  if (tool && count('"tool_result"') === count('"is_error":true')) return answer([...words, tool]);
  return say(since.includes(ending(task)) ? "" : ending(task), { wordGapMs: 5 });
}

/** Each way to hand in a task can be repeated until it is acknowledged. */
const WAYS_IN = {
  noter: async (tandem, task) =>
    tandem.api("POST", "/vault/default/api/notes", {
      ...{ path: `in/${task}`, content: `task ${task}`, if_exists: "ignore" },
      ...{ tags: ["agent/message/inbound"], metadata: { agent: "noter" } },
    }),
  async timed(tandem, task) {
    if ((await tandem.api("GET", "/api/jobs")).jobs.some(({ id }) => id === task)) return;
    const at = new Date(Date.now() + 1000).toISOString();
    await tandem.api("POST", "/api/jobs", { id: task, channel: "timed", message: `task ${task}`, schedule: { at } });
  },
  worker: (tandem, task) =>
    tandem.send("worker", { id: task, text: `task ${task}`, files: [{ name: "a.txt", base64: btoa(task) }] }),
};
const send = (tandem, task, agent) => tandem.send(agent, { id: task, text: `task ${task}` });

const inboundOf = (tandem) =>
  tandem.sql(
    "select id, channel, state, reason_json from messages where direction = 'inbound' and state != 'answered'",
  );

/**
 * Keeps a task waiting for each agent, allows what asks, and sends again what has failed because the daemon died under
 * it too often. `tandem` may be down at any moment.
 */
export function startLoad(tandem) {
  const tasks = new Map(AGENTS.filter(({ name }) => name !== "helper").map(({ name }) => [name, []]));
  const unacknowledged = new Set<string>();
  const failures = new Map<string, string>();
  let [isAdding, isOver] = [true, false];

  async function step() {
    const open = inboundOf(tandem);
    for (const { id, state, reason_json } of open.filter(({ state }) => ["failed", "stopped"].includes(state))) {
      failures.set(id, `${state}: ${JSON.parse(reason_json).code}`);
      await tandem.api("POST", `/api/messages/${id}/retry`);
    }
    for (const { id } of (await tandem.api("GET", "/api/approvals")).approvals)
      await tandem.api("POST", `/api/approvals/${id}`, { decision: "allow" });
    for (const [agent, given] of tasks) {
      const isAnswered = () =>
        tandem.sql("select 1 from messages where text_json = ? and state = 'answered'", `"task ${given.at(-1)}"`)
          .length > 0;
      if (isAdding && !open.some(({ channel }) => channel === agent) && (given.length === 0 || isAnswered())) {
        given.push(`${agent}-${given.length}`);
        unacknowledged.add(given.at(-1));
      }
      if (!unacknowledged.has(given.at(-1))) continue;
      await (WAYS_IN[agent] ?? send)(tandem, given.at(-1), agent);
      unacknowledged.delete(given.at(-1));
    }
  }

  /** A daemon or a database that is down is part of the test. A request that is refused is not. */
  const refusals = new Set<string>();
  const note = ({ message }) => /: (400|401|403|413|429|500) /.test(message) && refusals.add(message);
  const running = Promise.try(async () => {
    while (!isOver) await Promise.all([step().catch(note), sleep(200)]);
  });

  return {
    refusals,

    /** Lets the work that is left end, checks it all, and says how much there was. */
    async finish() {
      isAdding = false;
      const isLeft = () => [
        ...unacknowledged,
        ...inboundOf(tandem),
        ...tandem.busyLanes(),
        ...tandem.sql("select note_id from jobs where last_run_at is null"),
      ];
      await vi.waitFor(() => expect(isLeft()).toEqual([]), { timeout: 900_000, interval: 500 });
      expect([...refusals]).toEqual([]);
      const delegated = tasks.get("boss").map((task) => task.replace("boss", "helper"));
      for (const [agent, given] of [...tasks, ["helper", delegated]])
        await expectAnsweredWhole(tandem, agent, given, failures);
      const callbacks = await tandem.textsFrom("callback:helper", "boss");
      expect(callbacks.filter((text) => text.includes("answered:")).sort()).toEqual(
        delegated.map((task) => `[callback] helper answered:\n\n${ending(task)}`).sort(),
      );
      expect([...failures.values()].filter((why) => why !== "failed: tandem-failed")).toEqual([]);
      return { tasks: [...tasks.values(), delegated].flat().length, retried: failures.size };
    },

    async [Symbol.asyncDispose]() {
      isOver = true;
      await running;
    },
  };
}

/** Each task is there once and in order, with one whole reply, in the chat, in the vault and in the agent's session. */
async function expectAnsweredWhole(tandem, agent, tasks, failures) {
  const texts = tasks.map((task) => `task ${task}`);
  const messages = await tandem.messages(agent);
  const asked = messages.filter(({ direction, text }) => direction === "inbound" && TASK.test(text));
  expect(asked.map(({ text }) => text)).toEqual(texts);

  const notes = await tandem.notes(`tag=agent/message&meta[channel][eq]=${agent}&limit=10000`);
  const inVault = new Map(notes.map(({ id, content }) => [id, content]));
  expect(messages.filter(({ id, text }) => inVault.get(id) !== text)).toEqual([]);
  expect(notes).toHaveLength(messages.length);

  for (const [at, task] of tasks.entries()) {
    const replies = messages.filter(
      ({ inReplyTo, sender, partial }) => inReplyTo === asked[at].id && sender === "session" && !partial,
    );
    const whole = [...(TOOLS[agent] ? [opening(task)] : []), ending(task)].join("\n\n");
    expect(replies.map(({ text }) => text)).toEqual([whole]);
  }

  await tandem.ask(agent, "What do you remember?");
  const remembered = tandem.model
    .callsFor("What do you remember?")
    .at(-1)
    .texts.filter((text) => TASK.test(text));
  // A retry goes to the back of the lane, and gives Claude the message again, also if its session has it already.
  const retried = asked.filter(({ id }) => failures.has(id)).map(({ text }) => text);
  const notRetried = (all) => all.filter((text) => !retried.includes(text));
  expect(notRetried(remembered)).toEqual(notRetried(texts));
  expect(retried.filter((text) => !remembered.includes(text))).toEqual([]);
}
