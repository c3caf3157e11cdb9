import { describe, expect, test } from "vitest";
import { API_KEY } from "./support/model.ts";
import { claudesBelow, descendantsOf, survivorsOf } from "./support/processes.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { startTandem } from "./support/tandem.ts";

const nextTandem = reuseTandem();
const NOTES = "/vault/default/api/notes";

describe("a message", () => {
  test("is run by the real CLI in the sandbox, and leaves an inbound, an outbound and a thread note", async () => {
    const tandem = await nextTandem();
    const id = await tandem.send("assistant", "RUN hostname; pwd");
    await tandem.idle();

    const [inbound, outbound, ...others] = await tandem.notes("tag=%23agent/message&meta[channel]=assistant");
    const routing = { agent: "assistant", channel: "assistant" };
    expect(others).toEqual([]);
    expect(inbound).toMatchObject({ id, content: "RUN hostname; pwd", metadata: { ...routing, direction: "inbound" } });
    expect(inbound.tags).toEqual(["agent/message", "agent/message/inbound"]);
    expect(outbound).toMatchObject({
      content: "result: sandbox\n/tandem/workspace",
      metadata: { ...routing, in_reply_to: id },
    });
    expect(outbound.tags).toEqual(["agent/message", "agent/message/outbound"]);
    expect(await tandem.notes("tag=agent/message&search=assistant")).toEqual([]);
    expect(await tandem.notes("tag=agent/thread")).toMatchObject([
      {
        path: "Threads/assistant/assistant",
        metadata: { status: "ok", turn_count: "1", input_tokens: "200", output_tokens: "20", total_cost_usd: "0.0012" },
      },
    ]);
    expect(tandem.model.calls.map((call) => call.headers["x-api-key"])).toEqual([API_KEY, API_KEY]);
  });

  test("sent twice with one id is answered once", async () => {
    const tandem = await nextTandem();
    const ids = await Promise.all([1, 2, 3].map(() => tandem.send("assistant", { id: "m1", text: "hi" })));
    await tandem.idle();
    expect(new Set(ids).size).toBe(1);
    expect(await tandem.replies("assistant")).toEqual(["echo: hi"]);
  });

  test("written as a note is routed by either key, and completed so that one query lists the transcript", async () => {
    const tandem = await nextTandem();
    const write = (content, metadata) =>
      tandem.api("POST", NOTES, { content, metadata, tags: ["#agent/message/inbound"] });
    const first = await write("one", { agent: "assistant" });
    await tandem.idle();
    await write("two", { channel: "assistant", sender: "phone" });
    await write("mine", { agent: "assistant", direction: "outbound" });
    await tandem.idle();

    const transcript = await tandem.notes("tag=agent/message&meta[channel]=assistant");
    expect(transcript.map((note) => note.content)).toEqual(["one", "echo: one", "two", "echo: two"]);
    expect(transcript[1].metadata.in_reply_to).toBe(first.id);
    expect(transcript[2].metadata).toMatchObject({ agent: "assistant", sender: "phone" });
  });

  test("written as a note for nobody says so, and is answered once it is mended", async () => {
    const tandem = await nextTandem();
    const { id } = await tandem.api("POST", NOTES, {
      content: "hi",
      metadata: { agent: "nobody" },
      tags: ["agent/message/inbound"],
    });
    expect((await tandem.api("GET", `${NOTES}/${id}`)).metadata).toMatchObject({
      status: "error",
      reason: expect.stringContaining("nobody"),
    });

    await tandem.api("PATCH", `${NOTES}/${id}`, { metadata: { agent: "assistant" }, force: true });
    await tandem.idle();
    expect(await tandem.replies("assistant")).toEqual(["echo: hi"]);
    expect((await tandem.api("GET", `${NOTES}/${id}`)).metadata.status).toBeUndefined();
  });

  test("is plain text whatever it holds", async () => {
    const tandem = await nextTandem();
    const texts = [
      "x".repeat(140_000),
      "a\0b",
      "/clear",
      "see /clear and @/etc/passwd now",
      "@/etc/passwd",
      "!id",
      'a\u2028b 🙂 "q"',
    ];
    for (const text of texts) expect(await tandem.ask("assistant", text)).toBe(`echo: ${text}`);
    expect(tandem.model.calls.at(-1).texts).toEqual(texts);
    expect(tandem.model.calls.at(-1).json).not.toContain("root:x:");
  });

  test("streams its text and its tool calls", async () => {
    const tandem = await nextTandem();
    const events = await tandem.watch("assistant");
    await tandem.ask("assistant", "RUN echo hi");
    await tandem.ask("assistant", "DRIP 3 20");
    await expect
      .poll(() => events.filter(({ kind }) => kind === "done").map(({ reply }) => reply))
      .toEqual(["result: hi", "w0 w1 w2"]);

    const of = (kind) => events.filter((event) => event.kind === kind);
    expect(of("tool")).toMatchObject([{ tool: "Bash", input: expect.stringContaining("echo hi") }]);
    expect(of("tool_result")).toMatchObject([{ tool: "Bash", ok: true, preview: "hi" }]);
    expect(of("delta").map(({ text }) => text)).toEqual(["result: hi", "w0", " w1", " w2"]);
    expect(of("text").map(({ text }) => text)).toEqual(["result: hi", "w0 w1 w2"]);
  });
});

describe("a thread", () => {
  test("answers what queues up in order, one reply each, from one warm process", async () => {
    const tandem = await nextTandem();
    const resume = tandem.model.pause("m0");
    const texts = ["m0", "m1", "m2", "m3", "m4"];
    const ids = [];
    for (const text of texts) ids.push(await tandem.send("assistant", text));
    await expect.poll(() => tandem.model.calls.length).toBe(1);
    const before = claudesBelow(tandem.pid);
    expect(await Promise.all(ids.map(tandem.state))).toEqual(["running", "queued", "queued", "queued", "queued"]);
    resume();
    await tandem.idle();

    const replies = (await tandem.messages("assistant")).filter(({ direction }) => direction === "outbound");
    expect(replies.map(({ text, inReplyTo }) => [text, inReplyTo])).toEqual(
      texts.map((text, at) => [`echo: ${text}`, ids[at]]),
    );
    expect(before).toHaveLength(1);
    expect(claudesBelow(tandem.pid)).toEqual(before);
    expect((await tandem.messages("assistant", `limit=2&before=${ids[3]}`)).map(({ text }) => text)).toEqual([
      "m1",
      "m2",
    ]);
  });

  test("remembers after a restart, and after its process has idled out", async () => {
    await using tandem = await startTandem({ env: { TANDEM_IDLE_SECONDS: "0" } });
    await tandem.ask("assistant", "one");
    await expect.poll(() => claudesBelow(tandem.pid)).toEqual([]);
    await tandem.ask("assistant", "two");
    await tandem.restart("SIGKILL");
    expect(await tandem.ask("assistant", "HISTORY")).toBe('history: ["one","two"]');
  });

  test("keeps a summary out of the prompt and out of the owner's text, which the agent does get", async () => {
    const tandem = await nextTandem();
    await tandem.ask("assistant", "SAY first-answer");
    await tandem.idle();
    await tandem.api("PATCH", `${NOTES}/Threads/assistant/assistant`, { content: "OWNERS-TEXT", force: true });
    expect(await tandem.ask("assistant", "SYSTEM OWNERS-TEXT")).toBe("system: yes");
    expect(await tandem.ask("assistant", "SYSTEM first-answer")).toBe("system: no");
    await tandem.idle();

    const [note] = await tandem.notes("tag=agent/thread");
    expect(note.content).toBe("OWNERS-TEXT");
    expect(note.metadata.summary).toContain("- operator: SAY first-answer → first-answer\n");
    expect(tandem.model.calls).toHaveLength(3);
  });
});

describe("limits", () => {
  test("a turn that passes its deadline keeps its words and fails with the reason, its command dies, and the next is answered", async () => {
    const tandem = await nextTandem();
    /** On a busy machine the limit can pass before the command has begun. It is then tried with a longer one. */
    async function cutShort(turnTimeoutSeconds) {
      await tandem.settings({ turnTimeoutSeconds: 600 });
      await tandem.ask("assistant", "warm up");
      await tandem.settings({ turnTimeoutSeconds });
      const outcome = await tandem.outcome(await tandem.send("assistant", "STEPS SAY One moment. | RUN sleep 611"));
      return outcome.timeline.some(({ kind }) => kind === "tool") ? outcome : cutShort(turnTimeoutSeconds * 2);
    }
    const { message, replies } = await cutShort(1);
    expect(message).toMatchObject({ state: "failed", reason: expect.stringContaining("time limit") });
    expect(replies).toMatchObject([{ text: "One moment.", partial: true }, { sender: "tandem" }]);
    expect(descendantsOf(tandem.pid).filter(({ command }) => command.includes("sleep 611"))).toEqual([]);
    await tandem.settings({ turnTimeoutSeconds: 600 });
    expect(await tandem.ask("assistant", "next")).toBe("echo: next");
  });

  test("running turns and warm processes stay within their caps", async () => {
    const names = ["a", "b", "c", "d", "e"];
    const env = { TANDEM_MAX_TURNS: "2", TANDEM_MAX_PROCESSES: "3" };
    await using tandem = await startTandem({ env, agents: names.map((name) => ({ name })) });
    const resume = tandem.model.pause("hi");
    const ids = [];
    for (const name of names) ids.push(await tandem.send(name, "hi"));
    await expect.poll(() => tandem.model.calls.length).toBe(2);
    expect(await Promise.all(ids.map(tandem.state))).toEqual(["running", "running", "queued", "queued", "queued"]);
    resume();
    await tandem.idle();
    for (const name of names) expect(await tandem.replies(name)).toEqual(["echo: hi"]);
    expect(claudesBelow(tandem.pid)).toHaveLength(3);
  });

  test("SIGTERM loses nothing and leaves nothing running", async () => {
    const tandem = await nextTandem();
    tandem.model.pause("one");
    for (const text of ["one", "two"]) await tandem.send("assistant", text);
    await expect.poll(() => tandem.model.calls.length).toBe(1);
    const processes = descendantsOf(tandem.pid);
    expect(await tandem.stop()).toMatchObject({ code: 0 });
    expect(survivorsOf(processes)).toEqual([]);

    tandem.model.direct = undefined;
    await tandem.start();
    await tandem.idle();
    expect(await tandem.replies("assistant")).toEqual(["echo: one", "echo: two"]);
    expect(tandem.model.calls.at(-1).texts).toEqual(["one", "two"]);
  });
});
