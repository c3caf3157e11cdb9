import { randomBytes, randomUUID } from "node:crypto";
import { createChannels } from "../../src/channels/admin.ts";
import { createChannelRuntime } from "../../src/channels/channel-runtime.ts";
import { channelState } from "../../src/channels/state.ts";
import { dispatch, makeChatsDue } from "../../src/conversations/chats.ts";
import { storeBlob } from "../../src/db/blobs.ts";
import { transact } from "../../src/db/database.ts";
import { openSecrets } from "../../src/db/secrets.ts";
import { channelRoutes } from "../../src/http/api/channels.ts";
import { createRouter } from "../../src/http/router.ts";
import { createLocalEngine } from "../../src/queue/engine.ts";
import { createLanes } from "../../src/queue/lanes.ts";
import { createLocalBus } from "../../src/queue/local-bus.ts";
import { openTestDatabase } from "./database.ts";
import { poll } from "./poll.ts";

const log = { info() {}, warn() {}, error() {} };

/**
 * The channel `test` on the real kit, lanes, routes and database, in this process, so that it can have any transport.
 * No agent answers: `accepted` has the messages that would have gone to one, by their source ids.
 */
export async function startChannel({ transport, config }) {
  const database = await openTestDatabase();
  const { db } = database;
  const [bus, secrets] = [createLocalBus(), await openSecrets(db, randomBytes(32))];
  const accepted = new Map();
  let lanes: ReturnType<typeof createLanes>;

  async function start() {
    const real = createLanes({ db, log, engine: createLocalEngine({ log }) });
    lanes = { ...real, add: (...work) => Promise.try(() => rig.beforeStore?.()).then(() => real.add(...work)) };
    const shared = { db, lanes, bus, log, secrets, identities: { archive() {} }, onSave() {} };
    rig.channels = createChannels({ ...shared, transports: { tested: transport }, defaults: {} });
    rig.runtime = createChannelRuntime({
      onUndelivered: async () => {},
      ...shared,
      channels: rig.channels,
      accept: async (incoming) => accepted.has(incoming.sourceId) || accepted.set(incoming.sourceId, incoming),
    });
    const routes = channelRoutes({ channels: rig.channels, channelRuntime: rig.runtime });
    rig.router = createRouter({ routes, authenticate: async () => undefined, log });
    await lanes.start(...rig.runtime.workers);
  }

  function stop() {
    rig.runtime.close(0);
    return lanes.stop();
  }

  const waiting = () => db.selectFrom("work").select("lane").where("lane", "not like", "listen:%").execute();

  const rig = {
    ...{ db, bus, accepted, waiting },
    /** Runs before any work is stored, and may throw. */
    beforeStore: undefined,
    texts: () => [...accepted.values()].map(({ text }) => text),
    save: (given) => rig.channels.save({ name: "test", transport: "tested", config: given }),
    allow: async (id, grant = {}) => (await rig.runtime.access("test")).allow(id, grant),
    status: async () => (await rig.runtime.status("test")).map(({ status, detail }) => `${status}: ${detail}`),
    state: (key) => channelState(db, "test").get(key),
    hook: (request) => rig.router.request("/hooks/test", request),
    deliveries: () => rig.runtime.deliveries("test"),
    /** Forgets all that was in memory alone. */
    restart: (meanwhile) => stop().then(meanwhile).then(start),

    /** Has whatever waits for a pause to end go on now. */
    hurry: () => transact(db, (tx) => makeChatsDue(tx, lanes, "test")),
    /** Waits until nothing is left to take or to send, and cuts every pause short. */
    settled: () => poll(() => rig.hurry().then(waiting)).toEqual([]),

    /** Stores a reply, and queues it for the owner's chat. Gives its id. */
    post: (text, files = []) =>
      transact(db, async (tx) => {
        const [id, created_at] = [randomUUID(), new Date().toISOString()];
        const thread = { id, channel: "test", key: id, title: "", note_path: id, started_at: created_at };
        await tx.insertInto("threads").values(thread).execute();
        const origin = {
          source: "outbound",
          source_id: id,
          direction: "outbound",
          sender: "session",
          vault: "default",
        };
        const content = { text_json: JSON.stringify(text), extra_json: "{}" };
        const message = { id, thread_id: id, channel: "test", created_at, ...origin, ...content };
        await tx.insertInto("messages").values(message).execute();
        for (const [position, { name, bytes }] of files.entries()) {
          const file = {
            id: randomUUID(),
            name,
            mime_type: "text/plain",
            size: bytes.length,
            digest: await storeBlob(tx, bytes),
          };
          await tx
            .insertInto("files")
            .values({ ...file, message_id: id, position })
            .execute();
        }
        await dispatch(tx, lanes, "test", { messageId: id, about: id });
        return id;
      }),

    [Symbol.asyncDispose]: () => stop().then(database[Symbol.asyncDispose]),
  };
  await start();
  await rig.save(config).catch((error) => rig[Symbol.asyncDispose]().then(() => Promise.reject(error)));
  return rig;
}
