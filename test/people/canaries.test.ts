import { expect, test } from "vitest";
import { SOAK } from "../support/soak.ts";
import { asForm, callEveryRoute, EXEMPT, FAR_OFF, listRoutes, mcpCall, SIGN_OUT } from "./canaries-routes.ts";
import { namesOf, rowsOf } from "./canaries-stored.ts";
import { createTurns, EXEMPT_TOOLS } from "./canaries-turns.ts";
import { CHANNELS, SHARED_TAG, startWorld } from "./canaries-world.ts";

// Each audience writes a canary of its own, such as canaryada-note, into all that it makes. Then each in turn uses
// every route and tool on the others' things. The seed decides what they try, and CANARY_SEED=N tries another.

const ROUNDS = SOAK ? 2 : 1;
const DATABASES = SOAK ? ["sqlite", "postgres"] : [process.env.TEST_DATABASE ?? "sqlite"];
const RUNS = DATABASES.flatMap((database, at) => {
  const seeds = process.env.CANARY_SEED ? [Number(process.env.CANARY_SEED)] : SOAK ? [3 + at, 5 + at] : [at + 1];
  return seeds.map((seed) => ({ database, seed }));
});

const SEND = "POST /api/channels/{channel}/send";
const NOTES = "/vault/{vault}/api/notes";
const MEMORY = "/api/channels/{channel}/memory";

/** Where each audience must come upon its own canaries, or a daemon that shows nobody anything would pass. */
const FOUND_BY_ALL = {
  "a request to the model": ["text"],
  "list-messages": ["text", "reply"],
  "query-notes": ["note"],
  "list-tags": ["tag"],
  "list-schedules": ["schedule"],
  recall: ["text"],
  Bash: ["workspace", "home", "memory", "attachment"],
  Telegram: ["reply", "edited"],
};
const FOUND_BY_PEOPLE = {
  "GET /api/channels/{channel}/messages": ["text", "reply", "post", "task", "filename", "subject"],
  "GET /api/channels/{channel}/search": ["text"],
  "GET /api/channels/{channel}/turn-events": ["reply"],
  "GET /api/threads": ["title", "subject"],
  "GET /api/threads/{id}/changes": ["workspace"],
  "GET /api/files/{id}": ["attachment"],
  "GET /api/approvals": ["question"],
  "GET /api/failures": ["failure"],
  "GET /api/jobs": ["job", "schedule"],
  [`GET ${NOTES}`]: ["diary", "note"],
  "GET /vault/{vault}/api/tags": ["tag"],
  [`GET ${NOTES}/{ref}/versions`]: ["earlier"],
  "GET /vault/{vault}/api/trash": ["deleted", "detached"],
  [`GET ${MEMORY}/file`]: ["memory"],
  "GET /vault/{vault}/api/links/{ref}": ["link"],
  "GET /vault/{vault}/api/storage/{path}": ["upload"],
};

test.for(RUNS)("on $database with seed $seed, no audience sees or changes another's things", async (run) => {
  await using world = await startWorld(run.database, run.seed);
  const { audiences, people, random, faults } = world;
  const [owner, , , group] = audiences;
  const turns = createTurns(world);
  const routes = await listRoutes(world);
  // A leak is reported also when it makes a later step fail.
  using ending = new DisposableStack();
  ending.defer(() => {
    world.closeStreams();
    expect.soft([...faults], `faults with CANARY_SEED=${run.seed}`).toEqual([]);
  });

  /** One audience acts, and the others' things have to stay as they are. */
  async function alone(actor, act, alsoOwns = undefined) {
    const others = audiences.filter((other) => other !== actor && other !== alsoOwns);
    const before = others.map((other) => rowsOf(world, other));
    turns.only = actor;
    await act();
    await world.settle();
    for (const [at, other] of others.entries()) {
      for (const row of before[at].symmetricDifference(rowsOf(world, other)))
        faults.add(`${actor.name} changed what is ${other.name}'s: ${row.slice(0, 300)}`);
    }
  }

  // A member can follow a bot's channel once they have a chat there.
  for (const { chat } of people) chat.write("/status");
  await world.settle();
  for (const person of people) await follow(world, person);
  await Promise.all(
    audiences.map(async (audience) => {
      for (const channel of turns.channelsOf(audience)) await turns.plant(audience, channel);
      await turns.ask(audience);
    }),
  );
  for (const person of people) await plant(world, person);
  await world.use(owner, `POST ${NOTES}`, {}, { path: "Shopping", content: "Milk", tags: [SHARED_TAG] });
  await world.settle();

  for (let round = 0; round < ROUNDS; round++) {
    // Telegram takes a group's messages slowly, so those go out while the people act.
    for (const actor of [group, ...random.shuffle(people)]) {
      await alone(actor, async () => {
        await turns.work(actor, actor.user ? random.pick(["wide", "phone"]) : "phone");
        await world.settle();
        await Promise.all(turns.channelsOf(actor).map((channel) => turns.pry(actor, channel)));
        await turns.ask(actor);
      });
      if (actor === group) continue;
      const useRoutes = async () => {
        await callEveryRoute(world, actor, routes);
        await world.settle();
        await turns.ask(actor);
      };
      await alone(actor, useRoutes, actor.isOwner ? group : undefined);
    }
  }

  for (const person of people) await readOwn(world, person);
  for (const person of random.shuffle(people)) await alone(person, () => changeOwn(world, person));
  await alone(owner, () => useAsOwner(world, owner), group);
  for (const person of people) await world.use(person, SIGN_OUT, {}, undefined, person.credentials[1]);
  world.closeStreams();
  await world.checkTelegram();
  for (const audience of audiences) world.check(audience, "the database", [...rowsOf(world, audience)].join());

  for (const { name, user, found } of audiences) {
    const places = Object.entries({ ...FOUND_BY_ALL, ...(user && FOUND_BY_PEOPLE) });
    const expected = new Set(places.flatMap(([where, kinds]) => kinds.map((kind) => `${where}: ${kind}`)));
    expect.soft([...expected.difference(found)], `canaries of their own that ${name} did not find`).toEqual([]);
  }
  const all = new Set([...routes.map(({ route }) => route), ...turns.offered]);
  const exempt = new Set([...EXEMPT, ...Object.keys(EXEMPT_TOOLS)]);
  expect
    .soft([...all.difference(world.worked).difference(exempt)], "never used with success, and not exempt")
    .toEqual([]);
  expect.soft([...exempt.difference(all)], "exempt, and no longer there").toEqual([]);
});

/** Opens the streams that stay open to the end. */
async function follow(world, person) {
  const route = "GET /api/channels/{channel}/turn-events";
  for (const channel of CHANNELS) {
    const { ticket } = await world.use(person, "POST /api/ui/sse-ticket");
    await world.use(person, route, { channel, ticket }, undefined, {});
    await world.use(person, route, { channel });
    if (person.isOwner) await world.use(person, "GET /events", { channel });
  }
  if (person.isOwner) for (const agent of ["assistant", "wide"]) await world.watchTerminal(person, agent);
}

/** Leaves canaries wherever the API can. */
async function plant(world, person) {
  const { name, canary, secret } = person;
  const use = world.use.bind(world, person);
  await use(SEND, { channel: "wide" }, { text: "/help", subject: secret("subject") });
  await use(SEND, { channel: "assistant" }, { id: "common", text: `${secret("failure")}\nFAIL 404` });
  const { threadId } = await use(SEND, { channel: "wide" }, { text: "/help", subject: `Ideas of ${name}` });
  await use("PATCH /api/threads/{id}", { id: threadId }, { title: secret("title") });
  await use(
    "POST /api/jobs",
    {},
    { id: `job-of-${name}`, channel: "assistant", message: secret("job"), schedule: FAR_OFF },
  );
  const diary = {
    path: `Diary of ${name}`,
    content: secret("earlier"),
    tags: [`topic-${name}`],
    metadata: { mood: canary("field") },
  };
  const note = await use(`POST ${NOTES}`, {}, diary);
  await use(`PATCH ${NOTES}/{ref}`, { ref: note.id }, { content: secret("diary"), force: true });
  const deleted = await use(`POST ${NOTES}`, {}, { content: secret("deleted") });
  await use(`DELETE ${NOTES}/{ref}`, { ref: deleted.id });
  await use(`POST ${NOTES}`, {}, { path: canary("path"), content: `${secret("link")} [[Shopping]] [[${diary.path}]]` });
  const { path } = await use("POST /vault/{vault}/api/storage/upload", {}, asForm("upload.txt", secret("upload")));
  await use(`POST ${NOTES}/{ref}/attachments`, { ref: note.id }, { path });
  await use("POST /vault/{vault}/api/storage/upload", {}, asForm("unattached.txt", secret("unattached")));
  const detached = await use("POST /vault/{vault}/api/storage/upload", {}, asForm(`${canary("detached")}.txt`, "Gone"));
  await use(`POST ${NOTES}/{ref}/attachments`, { ref: note.id }, { path: detached.path });
  await use(`DELETE ${NOTES}/{ref}/attachments`, { ref: note.id, path: detached.path });
  await use("GET /vault/{vault}/api/trash");
  if (person.isOwner)
    await use("PUT /vault/{vault}/api/tags/{tag}", { tag: "declared" }, { description: secret("declaration") });
}

/** Reads each list without a filter, and each file. */
async function readOwn(world, person) {
  const use = world.use.bind(world, person);
  const names = namesOf(world, person);
  for (const channel of CHANNELS) {
    await use("GET /api/channels/{channel}/messages", { channel });
    await use("GET /api/channels/{channel}/search", { channel, q: "secret", limit: 200 });
  }
  for (const list of ["threads", "approvals", "failures", "jobs"]) await use(`GET /api/${list}`);
  await use(`GET ${NOTES}`, { include_content: true, limit: 500 });
  await use("GET /vault/{vault}/api/tags");
  await use(`GET ${NOTES}/{ref}/versions`, { ref: `Diary of ${person.name}`, diff: true });
  await use(`GET ${MEMORY}`, { channel: "wide" });
  for (const { name: id } of names.thread) await use("GET /api/threads/{id}/changes", { id });
  for (const { name: id } of names.file) await use("GET /api/files/{id}", { id });
  const [{ path }] = await use(`GET ${NOTES}/{ref}/attachments`, { ref: `Diary of ${person.name}` });
  await use("GET /vault/{vault}/api/storage/{path}", { path });
  const links = "GET /vault/{vault}/api/links/{ref}";
  await use(links, { ref: `Diary of ${person.name}` });
  // All link to the shared note, which not all may read.
  await world.call(person, links, "/vault/default/api/links/Shopping");
  if (!person.isOwner) return;
  const [loose] = await use("GET /vault/{vault}/api/storage");
  await use("DELETE /vault/{vault}/api/storage/{path}", { path: loose.path });
}

/** Does to a person's own things what they could not do to the others'. */
async function changeOwn(world, person) {
  const { name, secret } = person;
  const use = world.use.bind(world, person);
  const [{ id: failed }] = (await use("GET /api/failures")).failures.filter(({ channel }) => channel === "assistant");
  await use("POST /api/messages/{id}/retry", { id: failed });
  const job = { id: `job-of-${name}` };
  await use("PATCH /api/jobs/{id}", job, { message: secret("job") });
  await use("POST /api/jobs/{id}/run", job);
  await use("DELETE /api/jobs/{id}", job);

  const waiting = await use(
    SEND,
    { channel: "wide" },
    { text: secret("text"), subject: `Questions of ${name}`, automated: true },
  );
  await use("POST /api/messages/{id}/cancel", { id: waiting.id });
  await use("POST /api/approvals/{id}", { id: namesOf(world, person).approval[0].name }, { answer: secret("answer") });
  const { threadId } = await use(SEND, { channel: "wide" }, { text: "/help", subject: `Ideas of ${name}` });
  await use("POST /api/threads/{id}/reset", { id: threadId });
  await use("DELETE /api/threads/{id}", { id: threadId });

  const diary = { ref: `Diary of ${name}` };
  await use(`PATCH ${NOTES}/{ref}`, diary, { append: " and more", force: true });
  const [{ path }] = await use(`GET ${NOTES}/{ref}/attachments`, diary);
  await use(`DELETE ${NOTES}/{ref}/attachments`, { ...diary, path });
  await use("POST /vault/{vault}/api/trash/{path}/restore", { path });
  if (person.isOwner) {
    await use(`DELETE ${NOTES}/{ref}/attachments`, { ...diary, path });
    await use("DELETE /vault/{vault}/api/trash/{path}", { path });
  }
  await use(`DELETE ${NOTES}/{ref}`, diary);
  await use(`POST ${NOTES}/{ref}/restore`, diary, {});
  if (person.isOwner) await use(`DELETE ${NOTES}/{ref}/versions`, diary);
  const [{ name: id }] = namesOf(world, person).message;
  await use("GET /api/messages/{id}/notes", { id });
  await use("POST /api/messages/{id}/notes/restore", { id }, {});

  const memory = { channel: "wide", name: "MEMORY.md" };
  const { version } = await use(`GET ${MEMORY}/file`, memory);
  await use(`PUT ${MEMORY}/file`, memory, { text: secret("memory"), version });
  await use(`DELETE ${MEMORY}/file`, memory);
  await use(`DELETE ${MEMORY}`, { channel: "wide" });

  await world.settle();
  const [worked] = world.tandem.sql(
    "select thread_id as id from messages join turns on message_id = id where audience = ? and undo_state = 'standing'",
    person.id,
  );
  await use("POST /api/threads/{id}/undo", worked);
  await use("POST /api/threads/{id}/changes/discard", worked);
}

/** The owner's routes that values picked at random would seldom get through. */
async function useAsOwner(world, owner) {
  const use = world.use.bind(world, owner);
  const { terminal } = await use("POST /api/terminals", {}, { agent: "wide" });
  for (const method of ["GET", "DELETE"]) await use(`${method} /api/terminals/{id}`, { id: terminal.id });
  for (const member of world.people.filter(({ isOwner }) => !isOwner)) {
    const { name: threadId } = namesOf(world, member).thread.find(({ channel }) => channel === "assistant");
    for (const mode of ["watch", "take-over"]) {
      const body = { agent: "assistant", mode, threadId };
      const { status } = await world.call(owner, "POST /api/terminals", "/api/terminals", { body });
      if (status !== 404) world.faults.add(`owner got ${status} for a terminal to ${mode} in ${member.name}'s thread`);
    }
  }
  const [{ name: file_id, channel }] = namesOf(world, owner).file;
  const { path } = await use("POST /api/download", {}, { channel, file_id });
  await use("GET /api/download", { ticket: path.split("=")[1] });
  const [{ noteId }] = (await use("GET /api/agent-defs")).defs;
  for (const part of ["", "/requests", "/belongings", "/offers", "/project-tools"])
    await use(`GET /api/agent-defs/{noteId}${part}`, { noteId });
  await use("GET /api/channels/{channel}/access", { channel: "phone" });
  await use("GET /api/export");
  await use("GET /vault/{vault}/api/tags/{tag}", { tag: "declared" });
  await use("POST /vault/{vault}/api/tags/{tag}/rename", { tag: "declared" }, { new_name: "usual" });
  await use("DELETE /vault/{vault}/api/tags/{tag}", { tag: "usual" });
  await use("POST /vault/{vault}/api/tags/{tag}/restore", { tag: "usual" });

  const clientInfo = { name: "test", version: "1" };
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo };
  const body = { jsonrpc: "2.0", id: 1, method: "initialize", params };
  const greeted = await world.call(owner, "POST /mcp/{channel}", "/mcp/wide", { body });
  const session = { ...owner.credentials[0], "mcp-session-id": greeted.headers.get("mcp-session-id") };
  const mcp = (method, body = undefined) => use(`${method} /mcp/{channel}`, { channel: "wide" }, body, session);
  await mcp("GET");
  for (const audience of world.audiences)
    for (const { name } of namesOf(world, audience).file)
      await mcp("POST", mcpCall("download_attachment", { file_id: name }));
  await mcp("DELETE");
}
