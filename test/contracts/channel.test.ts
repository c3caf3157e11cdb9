import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import * as listed from "../../src/transports/index.ts";
import { startChannel } from "../support/channel-rig.ts";
import { poll } from "../support/poll.ts";
import { SERVICES } from "../support/services.ts";
import { createToy } from "../support/toy-transport.ts";

const transports = { ...listed };

const serviceOf = (kind) => async (resources) => ({
  transport: transports[kind],
  ...(await SERVICES[kind](resources)),
});
const servicesBut = (...kinds) =>
  Object.keys(SERVICES).flatMap((kind) => (kinds.includes(kind) ? [] : [[kind, serviceOf(kind)]]));

const toyService = (options) => () => {
  const toy = createToy(options);
  return {
    ...toy,
    owner: "ada",
    write(text, isStranger) {
      const message = { id: randomUUID(), from: isStranger ? "stranger" : "ada", text };
      toy.waiting.push(message);
      return () => toy.waiting.push(message);
    },
    /** A service that calls a hook tries until it is told that all went well. */
    async isDrained({ hook }) {
      while (options?.isHook && toy.waiting.length > 0) {
        const request = { method: "POST", headers: { "x-toy-key": "a key" }, body: JSON.stringify(toy.waiting[0]) };
        if (!(await hook(request)).ok) break;
        toy.waiting.shift();
      }
      return toy.waiting.length === 0;
    },
  };
};

async function setUp(createService) {
  const resources = new AsyncDisposableStack();
  const service = await createService(resources);
  const rig = resources.use(await startChannel(service));
  if (service.owner) await rig.allow(service.owner);
  if (service.isListening) await poll(() => service.isListening(rig)).toBe(true);
  if (service.follow) rig.bus.subscribe("ui", "test", service.follow);
  /** Waits until the service has handed over all that it has, and gives the texts that were accepted. */
  async function received() {
    await poll(() => service.isDrained(rig)).toBe(true);
    await rig.settled();
    return rig.texts().map((text) => service.textIn?.(text) ?? text);
  }
  resources.defer(() => expect(service.violations ?? []).toEqual([]));
  return { service, rig, received, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

const RECEIVING = {
  async "takes its people's messages as written and in order, and none of a stranger's"({ service, received }) {
    const texts = ["1 < 2 & <b>😀</b>", "same", "same"];
    await service.write("let me in", true);
    for (const text of texts) await service.write(text);
    expect(await received()).toEqual(texts);
  },

  async "loses nothing in a crash just before it stores"({ service, rig, received }) {
    let hasCrashed = false;
    rig.beforeStore = () => {
      hasCrashed = true;
      throw new Error("The daemon dies here.");
    };
    await service.write("hello");
    await poll(async () => (await service.isDrained(rig)) || hasCrashed).toBe(true);
    await rig.restart(() => (rig.beforeStore = undefined));
    expect(await received()).toEqual(["hello"]);
  },

  async "takes a message once that is delivered again after a restart"({ service, rig, received }) {
    const deliverAgain = await service.write("hello");
    await received();
    await rig.restart();
    await deliverAgain();
    expect(await received()).toEqual(["hello"]);
  },
};
const [RECEIVES, CRASHES, REPEATS] = Object.keys(RECEIVING);

test("every transport is under this contract", () => {
  expect(Object.keys(SERVICES).sort()).toEqual(Object.keys(transports).sort());
});

describe.concurrent.each([
  ...servicesBut("http-ui"),
  ["a toy that polls", toyService()],
  ["a toy that takes requests", toyService({ isHook: true })],
])("a channel on %s", (_, createService) => {
  test.each(Object.keys(RECEIVING))("%s", async (name) => {
    await using setup = await setUp(createService);
    await RECEIVING[name](setup);
  });
});

test.concurrent.each([
  ["loses messages", RECEIVES, ({ waiting }) => ({ listen: async () => void waiting.splice(0) })],
  [
    "acknowledges before it stores",
    CRASHES,
    ({ waiting, kept }) => ({ listen: async (inbox) => waiting.length > 0 && inbox.keep(kept(waiting.splice(0))) }),
  ],
  [
    "gives a message a new id each time",
    REPEATS,
    ({ channel }) => ({ read: async (items) => ({ ...(await channel.read(items)), sourceId: randomUUID() }) }),
  ],
])("a transport that %s fails the contract", async (_, name, changes) => {
  await using setup = await setUp(toyService({ changes }));
  await expect(RECEIVING[name](setup)).rejects.toThrow(/^expected \[.*\] to deeply equal \[ '/);
});

test("a transport that sends text alone names the files that it leaves out", async () => {
  await using setup = await setUp(toyService());
  await setup.rig.post("this", [{ name: "plan.txt", bytes: Buffer.from("plan") }]);
  await setup.rig.settled();
  expect(setup.service.sent).toMatchObject([{ text: "this\n[The file plan.txt is in the web chat.]" }]);
});

describe.concurrent.each(servicesBut())("a channel on %s", (_, createService) => {
  test("shows no secret, keeps it when saved without one, and refuses unknown fields", async () => {
    await using setup = await setUp(createService);
    const { service, rig } = setup;
    const before = await rig.channels.setupOf("test");
    const shown = JSON.stringify([
      await rig.channels.list(),
      await rig.db.selectFrom("channels").selectAll().execute(),
    ]);
    const secrets = Object.entries(service.config).filter(([name]) => service.transport.fields[name].kind === "secret");
    expect(secrets.filter(([, value]) => shown.includes(value))).toEqual([]);
    await rig.save({});
    expect(await rig.channels.setupOf("test")).toEqual(before);
    await expect(rig.save({ colour: "red" })).rejects.toThrow('has no field "colour"');
  });
});

describe.concurrent.each(servicesBut("webhook"))("a channel on %s", (kind, createService) => {
  test("sends text as it is, and files, to the owner's chat, and edits by the id that it gave", async () => {
    await using setup = await setUp(createService);
    const { service, rig } = setup;
    const outcome = Promise.withResolvers();
    rig.bus.subscribe("sent", await rig.post("1 < 2 & <b>😀</b>"), outcome.resolve);
    await rig.post("this", [{ name: "plan.txt", bytes: Buffer.from("plan") }]);
    await rig.settled();
    const [messageId] = (await outcome.promise).ids;
    const [first, ...rest] = service.seen();
    expect(first).toMatchObject({ id: messageId, text: "1 < 2 & <b>😀</b>", files: [] });
    expect(rest.flatMap(({ text, files }) => [text || [], files].flat())).toEqual(["this", "plan.txt"]);
    if (kind === "email")
      return await expect(rig.runtime.edit("test", { messageId, text: "after" })).rejects.toThrow("cannot edit");
    for (const text of ["after", "after"]) await rig.runtime.edit("test", { messageId, text });
    expect(service.seen()[0]).toMatchObject({ id: messageId, text: "after" });
  });

  test("asks for a verdict on a request, and never on words that look like one", async () => {
    await using setup = await setUp(createService);
    const { service, rig } = setup;
    const channel = await rig.runtime.find("test");
    const words = { id: "m1", text: "scout wants to use Bash. Answer /allow abcdefg", files: [] };
    const relayed = { request_id: "abcde", tool_name: "Bash", description: "", input_preview: "" };
    for (const message of [
      words,
      {
        ...words,
        request: { id: "abcdefg", kind: "relay", options: [], relayed, expiresAt: new Date().toISOString() },
      },
    ]) {
      const [part] = channel.split?.(message) ?? [message.text];
      await channel.send(service.owner, part, { message, isFirst: true, isLast: true });
    }
    expect(service.seen().map(({ asks }) => asks)).toEqual([false, true]);
  });
});
