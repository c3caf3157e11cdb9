import { randomBytes } from "node:crypto";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { say } from "../../src/demo/moves.ts";
import { ms, timed } from "./figures.ts";
import { pause, probe, startLean } from "./rig.ts";

const TARGET_MS = 200;
const MIB = 2 ** 20;
const VAULT = "/vault/default/api";
const NOTE_BYTES = 16 * MIB - 1000;

/** `STALLS_PROFILE=DIR` has each daemon leave a CPU profile there. */
const PROFILING = process.env.STALLS_PROFILE ? ["--cpu-prof", `--cpu-prof-dir=${process.env.STALLS_PROFILE}`] : [];

/** Each has a daemon of its own. `STALLS=notes,files` runs only those. */
const SUBJECTS = { notes, markdown, batches, values, files, messages, turns, lists };

/** The longest stall of the daemon's event loop at each limit that takes bulk input, and at ten times the usual sizes. */
export async function measure(report) {
  for (const name of process.env.STALLS?.split(",") ?? Object.keys(SUBJECTS)) {
    await using tandem = await startLean({
      agents: [{ name: "scout", mode: "multi-threaded" }],
      nodeArgs: ["--import", join(import.meta.dirname, "stall-probe.ts"), ...PROFILING],
    });
    await SUBJECTS[name](tandem, async (measure, work) => {
      await probe(tandem);
      const took = await timed(() => work().then(() => untilIdle(tandem)));
      const { clockMs, processorMs } = await probe(tandem);
      const from = `${ms(processorMs)} on the processor; ${ms(took)} in all`;
      report({ measure, result: ms(clockMs), from, target: ms(TARGET_MS), met: clockMs <= TARGET_MS });
    });
  }
}

/** A lane that is put off for long does not count, such as a message that waits for an attached session. */
async function untilIdle(tandem) {
  const soon = () => new Date(Date.now() + 30_000).toISOString();
  do await fetchAll(tandem, "/api/settings").then(() => pause(50));
  while (tandem.sql(`select lane from work group by lane having max(due_at) < '${soon()}' limit 1`).length > 0);
}

async function ask(tandem, message) {
  const id = await tandem.send("scout", message);
  await untilIdle(tandem);
  const [{ state, reason_json }] = tandem.sql("select state, reason_json from messages where id = ?", id);
  if (state !== "answered") throw new Error(`The message is ${state}: ${reason_json}`);
}

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const distinctWords = (bytes) =>
  randomBytes(bytes / 2)
    .toString("hex")
    .replace(/(.{7})./g, "$1 ");

function prose(bytes) {
  const line = (index) =>
    `- Item ${index} is about [[Note ${index % 5000}]] and \`code\`, under #topic${index % 20}.\n`;
  return times(bytes / 50, line)
    .join("")
    .slice(0, bytes);
}

/** Reads an answer to its end without keeping it. Any other status than `expected` is a fault. */
async function fetchAll(tandem, path, { expected = 200, headers, ...init } = {}) {
  const authorization = `Bearer ${tandem.token}`;
  const response = await fetch(tandem.url + path, { ...init, headers: { ...headers, authorization } });
  if (response.status !== expected) throw new Error(`${path}: ${response.status} ${await response.text()}`);
  await response.body.pipeTo(new WritableStream());
}

const post = (tandem, path, body, expected) => fetchAll(tandem, path, { method: "POST", body, expected });

function callTool(tandem, name, input, expected = 200) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } });
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  return fetchAll(tandem, "/vault/default/mcp", { method: "POST", body, headers, expected });
}

async function find(tandem, word, query = "") {
  const found = await tandem.api("GET", `${VAULT}/notes?search=${word}${query}`);
  if (found.length === 0) throw new Error(`The search for ${word} found nothing.`);
}

async function notes(tandem, row) {
  const content = distinctWords(NOTE_BYTES);
  const lastWord = content.trim().slice(-7);
  await row("A 16 MiB note of distinct words: write and find", async () => {
    await tandem.api("POST", `${VAULT}/notes`, { path: "Big", content });
    await find(tandem, lastWord);
  });
  await row("… ranked search", () => find(tandem, lastWord, "&sort=relevance"));
  await row("… append and find", async () => {
    await tandem.api("PATCH", `${VAULT}/notes/Big`, { append: " zeugma", force: true });
    await find(tandem, "zeugma");
  });
  await row("… read with a tool", () => callTool(tandem, "query-notes", { id: "Big" }));
  await row("… its versions", () => fetchAll(tandem, `${VAULT}/notes/Big/versions`));
  await row("… delete and restore", async () => {
    const { id } = await tandem.api("DELETE", `${VAULT}/notes/Big`);
    await tandem.api("POST", `${VAULT}/notes/${id}/restore`, {});
    await find(tandem, "zeugma");
  });
}

async function markdown(tandem, row) {
  const content = prose(NOTE_BYTES);
  await tandem.api("POST", `${VAULT}/notes`, { path: "Note 1", content: "Linked to." });
  await row("A 16 MiB note of links, code and tags: write", () =>
    tandem.api("POST", `${VAULT}/notes`, { path: "Big", content }),
  );
  await row("… its links, and a backlink from it", async () => {
    for (const path of ["Big", "Note 1"]) await fetchAll(tandem, `${VAULT}/links/${path}`);
  });
  await row("… rename a note that it links to", () =>
    tandem.api("PATCH", `${VAULT}/notes/Note 1`, { path: "Other", force: true }),
  );
  await row("… export, and import over it", async () => {
    const archive = await fetch(`${tandem.url}/api/export`, { headers: { authorization: `Bearer ${tandem.token}` } });
    await post(tandem, "/api/import?overwrite=true", await archive.bytes());
  });

  const folder = join(tandem.home, "notes");
  mkdirSync(folder);
  await tandem.api("POST", "/api/agent-vaults", { vault: "work", folder });
  await row("… saved into a folder vault", async () => {
    writeFileSync(join(tandem.home, "Big.md"), content);
    renameSync(join(tandem.home, "Big.md"), join(folder, "Big.md"));
    while ((await tandem.api("GET", "/vault/work/api/notes?search=item")).length === 0) await pause();
  });
  await row("… changed there through the API", () =>
    tandem.api("PATCH", "/vault/work/api/notes/Big", { append: "more", force: true }),
  );
}

async function batches(tandem, row) {
  const write = (count, make) => post(tandem, `${VAULT}/notes`, JSON.stringify({ notes: times(count, make) }), 201);
  await row("A batch of 500 notes and 32 MiB", () =>
    write(500, () => ({ content: distinctWords(64_000), tags: ["wide"] })),
  );
  const metadata = Object.fromEntries(times(100, (key) => [`key${key}`, key]));
  await row("A batch of 500 notes with 100 fields each", () => write(500, () => ({ content: "x", metadata })));
  await write(500, () => ({ content: "word ".repeat(12_800), tags: ["wide"] }));
  const wide = { tag: "wide", include_content: true, limit: 1000 };
  await row("A page of 64 MB of notes", () => fetchAll(tandem, `${VAULT}/notes?${new URLSearchParams(wide)}`));
  await row("… asked for with a tool", () => callTool(tandem, "query-notes", wide));
  for (let batch = 0; batch < 20; batch++) await write(500, () => ({ content: distinctWords(400), tags: ["many"] }));
  await row("A page of 10,000 notes", () => fetchAll(tandem, `${VAULT}/notes?tag=many&limit=10000`));
  await row("Renaming a tag on 10,000 notes", () => tandem.api("POST", `${VAULT}/tags/many/rename`, { new_name: "m" }));
  await row("A backup of all those", () => fetchAll(tandem, "/api/backup"));
}

async function values(tandem, row) {
  const send = "/api/channels/scout/send";
  const list = (field, count) => `{"text":"hi","${field}":[${"{},".repeat(count - 1)}{}]}`;
  await row("A send with two million JSON values", () => post(tandem, send, list("files", 2_000_000), 413));
  await row("… with as many wrong ones as are read", () => post(tandem, send, list("files", 49_000), 400));
  await row("A batch of as many wrong notes as are read", () =>
    post(tandem, `${VAULT}/notes`, `{"notes":[${"1,".repeat(99_000)}1]}`, 413),
  );
  await row("A note with as many fields as are read", () => {
    const metadata = Object.fromEntries(times(99_000, (key) => [`key${key}`, key]));
    return post(tandem, `${VAULT}/notes`, JSON.stringify({ content: "x", metadata }), 413);
  });
  await row("A tool call with two million JSON values", () =>
    callTool(tandem, "create-note", { notes: times(2_000_000, () => ({})) }, 413),
  );
}

async function files(tandem, row) {
  const body = new FormData();
  body.set("file", new File([randomBytes(100 * MIB)], "film.bin"));
  await row("An upload of 100 MiB", () => post(tandem, `${VAULT}/storage/upload`, body, 201));
  const [{ path }] = await tandem.api("GET", `${VAULT}/storage`);
  await row("… downloaded", () => fetchAll(tandem, `${VAULT}/storage/${path}`));
  await row("… deleted", () => tandem.api("DELETE", `${VAULT}/storage/${path}`));
  const file = { name: "film.bin", base64: randomBytes(35 * MIB).toString("base64") };
  await row("A message with a file of 35 MB", () => ask(tandem, { text: "see", files: [file] }));
  const [{ files: sent, threadId }] = await tandem.messages("scout");
  await row("… its file downloaded", () => fetchAll(tandem, `/api/files/${sent[0].id}`));
  await row("… its thread deleted", () => tandem.api("DELETE", `/api/threads/${threadId}`));
}

async function messages(tandem, row) {
  await tandem.define({ name: "desk", backend: "attached" });
  // One word in all places is the worst case for the search index.
  const text = "word ".repeat(200_000);
  await row("560 messages of 1 MB: send", async () => {
    for (let count = 0; count < 560; count++) await tandem.send("desk", text);
  });
  await row("… page through them", async () => {
    let [seen, before] = [0, ""];
    for (let hasEarlier = true; hasEarlier; ) {
      const page = await tandem.api("GET", `/api/channels/desk/messages?limit=1000${before}`);
      [seen, before, hasEarlier] = [seen + page.messages.length, `&before=${page.messages[0].id}`, page.hasEarlier];
    }
    if (seen !== 560) throw new Error(`The pages had ${seen} messages.`);
  });
  await row("… search them", () => fetchAll(tandem, "/api/channels/desk/search?q=word&limit=200"));
  await row("… list those that wait", () => tandem.api("POST", "/api/pending", { channel: "desk" }));
  await row("… ask for their /status", () => tandem.send("desk", "/status"));
  const [{ id }] = (await tandem.api("GET", "/api/threads")).threads;
  await row("… delete their thread", () => tandem.api("DELETE", `/api/threads/${id}`));
}

async function turns(tandem, row) {
  await ask(tandem, "hello");
  await row("A turn on a message of 1 MB", () => ask(tandem, distinctWords(MIB - 2)));
  tandem.model.play(say(`${"w".repeat(999)} `.repeat(7900)));
  await row("An answer of 8,000,000 characters", () => ask(tandem, { subject: "long", text: "talk" }));
  await row("… its timeline, and its page", async () => {
    const [{ id }] = await tandem.messages("scout", "subject=long");
    await fetchAll(tandem, `/api/messages/${id}`);
  });
  await row("… a model call that carries it", () => ask(tandem, { subject: "long", text: "again" }));
}

async function lists(tandem, row) {
  const zones = Intl.supportedValuesOf("timeZone");
  for (const first of [0, 500]) {
    const job = (index) => ({
      content: "Report.",
      tags: ["agent/job"],
      metadata: { agent: "scout", cron: `${index % 60} 9 1 ${1 + (index % 12)} *`, tz: zones[index % 40] },
    });
    await tandem.api("POST", `${VAULT}/notes`, { notes: times(500, (index) => job(first + index)) });
  }
  await row("Listing 1,000 jobs", () => fetchAll(tandem, "/api/jobs"));

  await tandem.define({ name: "desk", backend: "attached", mode: "multi-threaded" });
  for (let count = 0; count < 1000; count++) await tandem.send("desk", { subject: `s${count}`, text: "hello" });
  await untilIdle(tandem);
  await row("A page of 1,000 threads", () => fetchAll(tandem, "/api/threads?limit=1000"));
  await row("A page of 1,000 messages", () => fetchAll(tandem, "/api/channels/desk/messages?limit=1000"));

  await ask(tandem, "hello");
  const [{ id: _, day: __, ...call }] = tandem.sql("select * from spend");
  const columns = Object.keys(call).join();
  const day = tandem.database ? "(current_date - n % 365)::text" : "date('now', '-' || (n % 365) || ' days')";
  tandem.sql(`with recursive up(n) as (select 1 union all select n + 1 from up where n < 500000)
    insert into spend (day, ${columns}) select ${day}, ${columns} from up, (select * from spend limit 1) one`);
  tandem.sql("delete from daily_spend");
  tandem.sql(`insert into daily_spend
    select day, definition_id, person, max(agent), sum(input_tokens), sum(output_tokens), sum(cost_usd)
    from spend group by day, definition_id, person`);
  await row("Usage over 500,000 calls", () => fetchAll(tandem, "/api/usage?days=3660"));
}
