import { describe, expect, test } from "vitest";
import { createLocalBus } from "../../src/queue/local-bus.ts";
import { httpUi } from "../../src/transports/http-ui/transport.ts";
import { createTelegram } from "../../src/transports/telegram/transport.ts";
import { scratchFolder } from "../support/scratch.ts";
import { OWNER } from "../support/telegram/rig.ts";
import { startTelegram } from "../support/telegram/server.ts";

/** Each gives a transport, what an owner would give it, and what the person on the other side sees. */
const SERVICES = {
  async telegram(resources) {
    const server = resources.use(await startTelegram());
    const bot = server.addBot();
    const chat = bot.privately(OWNER);
    return {
      transport: createTelegram({ url: server.url, stateDir: resources.use(scratchFolder()).path }),
      given: { token: bot.token },
      prepare: (channel) => channel.access.allow(String(OWNER.id), {}),
      seen: () =>
        chat.messages().map(({ message_id, text, file, reply_markup }) => ({
          id: String(message_id),
          text,
          files: file ? [file.name] : [],
          asks: Boolean(reply_markup),
        })),
    };
  },

  async "http-ui"(_, bus) {
    const seen = new Map();
    bus.subscribe("ui", "test", ({ event, data }) =>
      seen.set(data.id, { ...seen.get(data.id), ...data, asks: event === "permission" }),
    );
    return { transport: httpUi, given: {}, seen: () => [...seen.values()] };
  },
};

function createHost(bus) {
  const values = new Map();
  const state = {
    get: async (key) => values.get(key),
    list: async (prefix) =>
      new Map(
        [...values].flatMap(([key, value]) => (key.startsWith(prefix) ? [[key.slice(prefix.length), value]] : [])),
      ),
    async set(changes) {
      for (const [key, value] of Object.entries(changes))
        value === undefined ? values.delete(key) : values.set(key, value);
    },
  };
  return { name: "test", bus, state, stopping: new AbortController().signal, commands: [], resume() {} };
}

describe.each(Object.keys(SERVICES))("a channel on %s", (kind) => {
  async function setUp() {
    const resources = new DisposableStack();
    const bus = createLocalBus();
    const { transport, given, prepare, seen } = await SERVICES[kind](resources, bus);
    const setup = await transport.setUp(transport.config.parse(given));
    const channel = await transport.open(setup, createHost(bus));
    await prepare?.(channel);
    const send = async (message) =>
      (await channel.send({ id: crypto.randomUUID(), text: "", files: [], ...message }, { save() {} })).ids;
    return { transport, given, setup, channel, send, seen, [Symbol.dispose]: () => resources.dispose() };
  }

  test("shows no secret in its set-up, keeps it when saved without one, and refuses unknown fields", async () => {
    using rig = await setUp();
    const { transport, given, setup } = rig;
    expect(
      Object.values(given).filter((secret) => JSON.stringify([setup.config, setup.identity]).includes(secret)),
    ).toEqual([]);
    expect(await transport.setUp({}, setup)).toEqual(setup);
    expect(transport.config.safeParse({ ...given, colour: "red" }).success).toBe(false);
  });

  test("sends text as it is, and files, to the owner's chat, and gives the ids of what it sent", async () => {
    using rig = await setUp();
    const file = { name: "plan.txt", mimeType: "text/plain", bytes: Buffer.from("plan") };
    const ids = [
      ...(await rig.send({ text: "1 < 2 & <b>😀</b>" })),
      ...(await rig.send({ text: "this", files: [file] })),
    ];
    expect(rig.seen()).toEqual([
      { id: ids[0], text: "1 < 2 & <b>😀</b>", files: [], asks: false },
      { id: ids[1], text: "this", files: ["plan.txt"], asks: false },
    ]);
  });

  test("edits what it sent, also twice alike", async () => {
    using rig = await setUp();
    const [messageId] = await rig.send({ text: "before" });
    for (const text of ["after", "after"]) await rig.channel.edit({ messageId, text });
    expect(rig.seen()).toMatchObject([{ id: messageId, text: "after" }]);
  });

  test("asks for a verdict on a request, and never on words that look like one", async () => {
    using rig = await setUp();
    const text = "scout wants to use Bash. Answer /allow abcdefg";
    const relayed = { request_id: "abcde", tool_name: "Bash", description: "", input_preview: "" };
    await rig.send({ text });
    await rig.send({ text, request: { id: "abcdefg", kind: "relay", options: [], relayed } });
    expect(rig.seen().map(({ asks }) => asks)).toEqual([false, true]);
  });

  test("listens if, and only if, its transport says so", async () => {
    using rig = await setUp();
    const { listen, take } = rig.channel;
    expect([Boolean(listen), Boolean(take)]).toEqual(Array(2).fill(Boolean(rig.transport.listens)));
  });
});
