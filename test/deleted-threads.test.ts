import { globSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { FRONT, startCluster, WORKER } from "./support/cluster.ts";
import { poll } from "./support/poll.ts";
import { descendantsOf } from "./support/processes.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { slowTest } from "./support/slow-test.ts";
import { startSpeechServer } from "./support/speech.ts";
import { addBot, shows } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";
import { connect } from "./support/terminal.ts";

const nextTandem = reuseTandem();
const threadsOf = async (tandem, channel) => (await tandem.api("GET", `/api/threads?channel=${channel}`)).threads;

/** Deletes a message's thread. Until the result is disposed of, a foreign key fails the step that erases that message. */
async function deleteUpTo(tandem, id) {
  const { threadId } = (await tandem.timeline(id)).message;
  using pin = new DisposableStack();
  tandem.sql("create table pin (message_id text references messages (id))");
  pin.defer(() => tandem.sql("drop table pin"));
  tandem.sql("insert into pin values (?)", id);
  expect((await tandem.request("DELETE", `/api/threads/${threadId}`)).status).toBe(500);
  return pin.move();
}

describe("a deleted thread that is not erased yet", () => {
  test("has ended its work, and is erased after a crash", async () => {
    const tandem = await nextTandem();
    const isSleeping = () => descendantsOf(tandem.pid).some(({ command }) => command === "sleep 614");
    const first = await tandem.send("assistant", "RUN sleep 614");
    await poll(isSleeping).toBe(true);
    const [{ id, notePath }] = await threadsOf(tandem, "assistant");
    for (const fill of "ab") {
      const files = [{ name: "big.bin", base64: Buffer.alloc(3 * 2 ** 20, fill).toString("base64") }];
      await tandem.send("assistant", { text: "never", files });
    }

    using pin = await deleteUpTo(tandem, first);
    expect(tandem.sql("select id from files")).toHaveLength(1);
    await poll(isSleeping).toBe(false);
    expect(await threadsOf(tandem, "assistant")).toEqual([]);
    expect((await tandem.request("POST", `/api/messages/${first}/retry`)).status).toBe(404);
    expect(await tandem.ask("assistant", "HISTORY")).toBe("history: []");

    await tandem.stop("SIGKILL");
    pin.dispose();
    tandem.sql("update work set due_at = ? where lane = ?", new Date(0).toISOString(), `erase:${id}`);
    await tandem.start();
    await tandem.idle();
    expect(await threadsOf(tandem, "assistant")).toMatchObject([{ notePath, turnCount: 1 }]);
    const notes = await tandem.notes("tag=agent/message");
    expect(notes.map(({ content }) => content).toSorted()).toEqual(["HISTORY", "history: []"]);
    expect(await tandem.notes("tag=agent/thread")).toMatchObject([{ path: notePath }]);
    expect(tandem.sql("select digest from blobs")).toEqual([]);
    expect(tandem.model.calls.filter(({ json }) => json.includes("big.bin"))).toEqual([]);
  });

  slowTest("is neither listed nor unread, and the thread that follows it gets none of its words", async () => {
    const tandem = await nextTandem();
    const unread = async () => (await tandem.api("GET", "/api/unread")).unread;
    const failed = await tandem.send("assistant", { text: "FAIL filter\nthe safe's code", automated: true });
    await tandem.until(failed, "failed");
    expect(await unread()).toHaveLength(1);

    using _pin = await deleteUpTo(tandem, failed);
    expect(await tandem.messages("assistant")).toEqual([]);
    expect(await tandem.ask("assistant", "/status")).toContain("Waiting: 0");
    expect(await unread()).toEqual([]);
    expect(await tandem.ask("assistant", { text: "next", inReplyTo: failed })).toBe("echo: next");
    expect(await tandem.tool("assistant", "list-messages", {})).toContain("echo: next");
    expect(tandem.model.calls.at(-1).json).not.toContain("the safe's code");
  });

  slowTest("is neither recalled nor found, even where a vault still has one of its notes", async () => {
    const tandem = await nextTandem();
    const id = await tandem.send("assistant", "SAY The boiler man is Otto");
    await tandem.idle();
    const { id: noteId, content, metadata } = await tandem.api("GET", `/vault/default/api/notes/${id}`);

    using _pin = await deleteUpTo(tandem, id);
    await poll(() => tandem.notes("tag=agent/message")).toEqual([]);
    await tandem.api("POST", "/vault/default/api/notes", { id: noteId, content, metadata, tags: ["agent/message"] });
    expect(await tandem.tool("assistant", "recall", { question: "boiler" })).not.toContain("Otto");
    expect((await tandem.api("GET", "/api/channels/assistant/search?q=Otto")).hits).toEqual([]);
  });

  slowTest("sends its chat neither a reply that waited, nor half of one", async () => {
    using telegram = await startTelegram();
    const tandem = await nextTandem();
    const { owner, inbound, settled } = await addBot({ tandem, telegram });
    owner.write("first");
    owner.write("STEPS SAY Half of it. | RUN sleep 615");
    owner.block(true);
    await poll(() => descendantsOf(tandem.pid).some(({ command }) => command === "sleep 615")).toBe(true);

    using _pin = await deleteUpTo(tandem, (await inbound())[0].id);
    owner.block(false);
    owner.write("next");
    await settled();
    await shows(owner, "echo: next");
  });

  slowTest("offers nothing more to clients", async () => {
    const tandem = await nextTandem({ agents: [{ name: "desk", backend: "attached" }] });
    const id = await tandem.send("desk", "never");
    const pending = async () => (await tandem.api("POST", "/api/pending", { channel: "desk" })).count;
    expect(await pending()).toBe(1);
    using pin = await deleteUpTo(tandem, id);
    expect(await pending()).toBe(0);
    pin.dispose();
    await tandem.idle();
    expect(await tandem.messages("desk")).toEqual([]);
  });

  slowTest("keeps its voice notes from the speech server", async () => {
    using speech = await startSpeechServer();
    const tandem = await nextTandem();
    const transcriptions = () => tandem.sql("select id from work where lane like 'voice:%'");
    await tandem.api("POST", "/api/credentials/speech", speech.config);
    speech.intercept = () => new Response("Busy", { status: 503 });
    const id = await tandem.send("assistant", { text: "", files: [{ name: "note.oga", base64: btoa("never") }] });
    expect(transcriptions()).toHaveLength(1);
    using _pin = await deleteUpTo(tandem, id);
    expect(transcriptions()).toEqual([]);
  });

  slowTest("ends the terminal that has taken it over, and says why", async () => {
    const tandem = await nextTandem();
    const id = await tandem.send("assistant", "first");
    using claude = await connect(tandem, "/terminal/assistant?mode=take-over");
    await claude.reaches("open");
    using _pin = await deleteUpTo(tandem, id);
    expect(await claude.ended()).toBe("The thread was deleted.");
  });
});

slowTest("a node removes a deleted thread's files, also if it had just died", async () => {
  await using cluster = await startCluster({ front: FRONT, one: WORKER });
  const { front, one } = cluster;
  const foldersOf = (id) => globSync(`**/${id}`, { cwd: one.dataDir });
  const files = [{ name: "diary.txt", base64: btoa("private") }];
  for (const subject of ["first", "second"])
    await front.ask("assistant", { text: "hi", files, subject, newThread: true });
  const [first, second] = (await threadsOf(front, "assistant")).map(({ id }) => id);

  await front.api("DELETE", `/api/threads/${first}`);
  await poll(() => foldersOf(first)).toEqual([]);
  await one.stop("SIGKILL");
  await front.api("DELETE", `/api/threads/${second}`);
  expect(foldersOf(second)).toContain(`inbox/${second}`);
  await one.start();
  await poll(() => foldersOf(second)).toEqual([]);
  await poll(() => front.sql("select key from settings where key like 'mark:forget:%'")).toEqual([]);
});
