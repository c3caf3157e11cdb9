import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { messageOf } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import type { Bus, Topics } from "../core/ports/bus.ts";
import { Client } from "../db/postgres/client.ts";
import { seal, unseal } from "../db/sealing.ts";
import { createLocalBus } from "../queue/local-bus.ts";

const CHANNEL = "tandem";
/** A notification holds under 8,000 bytes. The pieces of a longer batch arrive together and in order. */
const PIECES = /.{1,7900}/g;
const END = ".";
const PING_MS = 5000;
const RECONNECT_MS = 500;
/** A connection that falls this far behind is given up, which every node learns of as a gap. */
const MAX_UNSENT_CHARACTERS = 32 * 2 ** 20;

type News = { [Topic in keyof Topics]: [topic: Topic, key: string, payload: Topics[Topic]] }[keyof Topics];

/**
 * The bus of a cluster, over NOTIFY. It is all the traffic that there is between nodes, and is sealed with the secret
 * key: any role that can connect to a database can listen and notify there.
 */
export async function openClusterBus({ url, key, log }: { url: string; key: Buffer; log: Log }) {
  const sender = randomUUID();
  const local = createLocalBus();
  const closing = new AbortController();
  let connection: pg.Client | undefined;
  let unsent: string[] = [];
  let unsentCharacters = 0;
  let sending: Promise<void> | undefined;

  function deliver(...[topic, about, payload]: News): void {
    if (topic === "gap") local.nudgeAll();
    else local.publish(topic, about, payload);
  }

  function receive(batch: string): void {
    try {
      const [from, ...news]: [string, ...News[]] = JSON.parse(unseal(key, CHANNEL, Buffer.from(batch, "base64")));
      if (from !== sender) for (const one of news) deliver(...one);
    } catch {
      log.warn({}, "a notification was ignored: it is not sealed with this cluster's secret key");
    }
  }

  /** What is published while one batch is on its way goes in the next. */
  async function send(): Promise<void> {
    await setImmediate();
    while (connection && unsent.length > 0) {
      const batch = seal(key, CHANNEL, `["${sender}",${unsent}]`).toString("base64");
      [unsent, unsentCharacters] = [[], 0];
      await ask("select pg_notify($1, piece) from unnest($2::text[]) piece", [CHANNEL, (batch + END).match(PIECES)]);
    }
    sending = undefined;
  }

  async function ask(text: string, values?: unknown[]): Promise<void> {
    const asked = connection;
    await asked?.query(text, values).catch((error) => asked.emit("error", error));
  }

  async function connect(): Promise<pg.Client> {
    const client = new Client({ connectionString: url, query_timeout: PING_MS });
    let pieces = "";
    let transaction: number | undefined;

    client.on("notification", ({ processId, payload = "" }) => {
      // Without this, a stranger's unfinished batch would spoil the next one.
      pieces = (processId === transaction ? pieces : "") + payload;
      transaction = processId;
      if (!payload.endsWith(END)) return;
      receive(pieces.slice(0, -END.length));
      pieces = "";
    });
    try {
      await client.connect();
      await client.query(`set synchronous_commit = off; listen ${CHANNEL}`);
      return client;
    } catch (error) {
      void client.end();
      throw error;
    }
  }

  async function stayConnected(first: pg.Client): Promise<void> {
    const { signal } = closing;
    connection = first;
    while (!signal.aborted) {
      if (connection) {
        const [error] = await once(connection, "error", { signal }).catch(() => []);
        if (error) log.warn({ cause: messageOf(error) }, "the connection to the other nodes is lost");
        void connection.end();
        [connection, unsent, unsentCharacters] = [undefined, [], 0];
      } else {
        await sleep(RECONNECT_MS);
        connection = await connect().catch(() => undefined);
        if (connection && !signal.aborted) bus.publish("gap", "", null);
      }
    }
    await connection?.end();
  }

  const bus: Bus = {
    subscribe: local.subscribe,
    publish(...news) {
      if (connection) {
        const json = JSON.stringify(news);
        unsent.push(json);
        unsentCharacters += json.length;
        if (unsentCharacters > MAX_UNSENT_CHARACTERS) connection.emit("error", new Error("it cannot keep up"));
        sending ??= send();
      }
      deliver(...(news as News));
    },
  };

  const connected = stayConnected(await connect());
  const pings = setInterval(ask, PING_MS, "select");
  return {
    ...bus,
    /** Has this node alone act as after a gap. */
    nudgeAll: local.nudgeAll,
    async [Symbol.asyncDispose](): Promise<void> {
      clearInterval(pings);
      await sending;
      closing.abort();
      await connected;
    },
  };
}
