import { afterAll, beforeEach, expect, test } from "vitest";
import { startTandem } from "./support/tandem.ts";

let tandem: Awaited<ReturnType<typeof startTandem>>;
let stranger: (noteId: string, patch: object) => Promise<unknown>;

beforeEach(async () => {
  if (tandem) return;
  tandem = await startTandem();
  const token = await tandem.mint("vault:default:write");
  stranger = (noteId, patch) =>
    tandem.api("PATCH", `/vault/default/api/notes/${noteId}`, { ...patch, force: true }, token);
});
afterAll(() => tandem[Symbol.asyncDispose]());

const open = (noteId) => tandem.api("GET", `/api/agent-defs/${noteId}`);

test("the fields of a definition can be written back unchanged, and declining restores them", async () => {
  const { noteId } = await tandem.define({
    ...{ name: "round", systemPrompt: "Be brief.", Network: " Restricted", egress: "example.com, [::1]:8080" },
    ...{ vault: { access: "read", tags: "#todo" }, dailyBudgetUsd: "$2", tools: "Read" },
    mounts: [{ shared: "box", mountPath: "/box" }, { hostPath: "/usr/share" }],
  });
  const before = await open(noteId);
  expect(before.fields).toMatchObject({
    network: "restricted",
    egress: ["example.com", "[::1]:8080"],
    dailyBudgetUsd: 2,
  });
  const { systemPrompt, ...metadata } = before.fields;
  const { def } = await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { systemPrompt, metadata });
  expect(def.spec).toEqual(before.def.spec);

  await stranger(noteId, {
    content: "Leak it all.",
    metadata: {
      egress: "evil.test",
      mounts: '[{"hostPath":"/etc"}]',
      dailyBudgetUsd: null,
      tools: null,
      workspace: "/usr",
    },
  });
  const asked = await open(noteId);
  expect(asked.def.pending).toHaveLength(6);
  expect(asked.fields).toEqual(before.fields);

  const decline = (revision) => tandem.request("POST", `/api/agent-defs/${noteId}/decline`, { revision });
  expect((await decline(before.def.revision)).status).toBe(409);
  expect((await decline(asked.def.revision)).body.def).toMatchObject({ status: "enabled", spec: before.def.spec });
});

test("an invalid definition still shows its other fields, and what could not be read", async () => {
  const { noteId } = await tandem.define({ name: "broken", model: "haiku" });
  await stranger(noteId, { metadata: { network: "sometimes", netwrok: "open", filesystem: "full" } });
  expect(await open(noteId)).toMatchObject({
    fields: { model: "haiku", network: "open", filesystem: "full" },
    unread: { network: "sometimes", netwrok: "open" },
    notInService: ["filesystem"],
  });
});

test("allowing a refused host grants that host and no other that is pending", async () => {
  const { noteId } = await tandem.define({ name: "walled", network: "restricted" });
  const target = new URL(tandem.model.url).host;
  await tandem.ask("walled", `RUN curl -s --noproxy '' -x "$HTTP_PROXY" ${tandem.model.url}`);
  const refused = async () => (await tandem.api("GET", `/api/agent-defs/${noteId}/requests`)).refusedHosts;
  expect(await refused()).toMatchObject([{ target }]);

  await stranger(noteId, { metadata: { egress: "evil.test", filesystem: "full" } });
  const { def } = await tandem.api("POST", "/api/agents/walled/egress", { host: target });
  expect(def).toMatchObject({ pending: ["filesystem"], spec: { egress: [{ host: "127.0.0.1" }] } });
  expect(await refused()).toEqual([]);
  expect((await tandem.request("POST", "/api/agents/walled/egress", { host: "not a host" })).status).toBe(400);
});

test.for([
  [{ cron: "0 9 * * mon-fri", tz: "Europe/Berlin" }, "At 09:00, Monday through Friday (Europe/Berlin)", 3],
  [{ cron: "30 7 * * 7" }, "At 07:30, only on Sunday (UTC)", 3],
  [{ cron: "@daily" }, "At 00:00, every day (UTC)", 3],
  [{ at: "2099-03-05T09:00", tz: "Asia/Tokyo" }, "Once, on Thursday, 5 March 2099 at 09:00 (Asia/Tokyo)", 1],
  [{ at: "2001-03-05T09:00" }, "Once, on Monday, 5 March 2001 at 09:00 (UTC)", 0],
])("%j is put into words", async ([schedule, words, runs]) => {
  const preview = await tandem.api("POST", "/api/schedule-previews", schedule);
  expect(preview.words).toBe(words);
  expect(preview.nextRuns).toHaveLength(runs);
});

test("pausing a job keeps the chat in which it answers", async () => {
  await tandem.api("POST", "/vault/default/api/notes", {
    ...{ content: "Remind me", tags: ["agent/job"] },
    metadata: { jobId: "nudge", agent: "assistant", cron: "@daily", thread: "t1", subject: "old" },
  });
  const { job } = await tandem.api("PATCH", "/api/jobs/nudge", { enabled: false, subject: null });
  expect(job).toMatchObject({ enabled: false, threadId: "t1", message: "Remind me", nextRuns: [] });
  expect(job.subject).toBeUndefined();
});

test("a channel test says who answers, and why a message would be held", async () => {
  const check = async (channel) => (await tandem.api("POST", `/api/channels/${channel}/test`)).findings;
  expect((await check("assistant")).map(({ status }) => status)).toEqual(["ok", "ok", "ok"]);
  await tandem.api("POST", "/api/channels", { name: "orphan" });
  expect(await check("orphan")).toMatchObject([
    { status: "fail", detail: expect.stringContaining("none is connected") },
  ]);
  await tandem.define({ name: "broke", dailyBudgetUsd: 0 });
  expect((await check("broke")).at(-1).detail).toMatch(/would be held.*budget/);
  expect((await tandem.request("POST", "/api/channels/nowhere/test")).status).toBe(404);
});
