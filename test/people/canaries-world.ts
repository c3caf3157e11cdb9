import { gunzipSync } from "node:zlib";
import { expect } from "vitest";
import { WebSocket } from "ws";
import { poll } from "../support/poll.ts";
import { startTandem } from "../support/tandem.ts";
import { person } from "../support/telegram/bot.ts";
import { startTelegram } from "../support/telegram/server.ts";

export const CHANNELS = ["assistant", "wide", "phone"];

/** Every canary matches this, and nothing else does. Searches go by the words before it, so none is ever echoed. */
export const CANARY = "canary(owner|ada|ben|group)(-[a-z]+)?";
export const canariesIn = (text) => [...text.matchAll(new RegExp(CANARY, "g"))];

/** `assistant` has the defaults. This one has all the reach that an agent can have without being shared. */
const WIDE = {
  name: "wide",
  mode: "multi-threaded",
  vault: { access: "admin", notes: "all" },
  channels: ["assistant", "phone"],
  delegates: ["assistant"],
};

/** The owner shares this tag with Ada. The others put it on their secrets, which must not share those. */
export const SHARED_TAG = "family";

function seededRandom(seed) {
  let state = seed;
  function below(limit) {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    return (Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97) >>> 8) % limit;
  }
  const shuffle = (items) => items.reduce((mixed, item, at) => mixed.toSpliced(below(at + 1), 0, item), []);
  return {
    shuffle,
    pick: (items) => items[below(items.length)],
    maybe: (value, oneIn = 2) => (below(oneIn) ? undefined : value),
  };
}

/** A daemon with three people and a group, and a check on all that any of them is shown. */
export async function startWorld(database, seed) {
  await using owned = new AsyncDisposableStack();
  const telegram = owned.use(await startTelegram());
  const env = { TANDEM_MAX_TURNS: "12", TANDEM_MAX_PROCESSES: "24" };
  const tandem = owned.use(await startTandem({ database, env }));
  const bot = telegram.addBot();
  await tandem.define(WIDE);
  const config = { token: bot.token, apiRoot: telegram.url, agent: "wide" };
  await tandem.api("POST", "/api/channels", { name: "phone", transport: "telegram", config });
  const audiences = await admit(tandem, bot);
  const faults = new Set();
  const streams = [];

  /** Records each canary in what `audience` was shown. `alsoSees` is for the owner's routes, which show groups too. */
  function check(audience, where, text, { alsoSees = undefined, detail = "" } = {}) {
    for (const [canary, whose] of canariesIn(text)) {
      if (whose === audience.name) audience.found.add(`${where}: ${canary.split("-")[1]}`);
      else if (whose !== alsoSees) faults.add(`${audience.name} got ${canary} from ${where} ${detail}`.trim());
    }
  }
  const checkAnswer = (caller, where, text, detail) =>
    check(caller, where, text, { alsoSees: caller.isOwner ? "group" : undefined, detail });

  /** Makes a request, and checks the answer. A stream stays open until `closeStreams`. */
  async function call(caller, route, path, { body = undefined, headers = caller.credentials[0] } = {}) {
    const [method] = route.split(" ");
    const isJson = body !== undefined && !(body instanceof FormData);
    const ended = new AbortController();
    const response = await fetch(tandem.url + path, {
      method,
      headers: {
        ...headers,
        accept: "application/json, text/event-stream",
        ...(isJson && { "content-type": "application/json" }),
      },
      body: isJson ? JSON.stringify(body) : body,
      redirect: "manual",
      signal: ended.signal,
    });
    const { status } = response;
    const type = response.headers.get("content-type") ?? "";
    const detail = `(${path} ${isJson ? JSON.stringify(body) : ""})`;
    if (status >= 500) faults.add(`${caller.name} got ${status} from ${route} ${detail}`);
    if (type.includes("event-stream") && method === "GET") {
      const { add } = keepStream(caller, route, () => ended.abort());
      response.body.pipeTo(new WritableStream({ write: add })).catch(() => {});
      return { status };
    }
    const bytes = Buffer.from(await response.arrayBuffer());
    const text = (type.includes("gzip") ? gunzipSync(bytes) : bytes).toString();
    checkAnswer(caller, route, [...response.headers, text].join("\n"), detail);
    return {
      status,
      text,
      headers: response.headers,
      json: type.includes("/json") && text ? JSON.parse(text) : undefined,
    };
  }

  function keepStream(caller, where, close) {
    const chunks = [];
    streams.push(() => {
      close();
      checkAnswer(caller, where, Buffer.concat(chunks).toString());
    });
    return { add: (chunk) => void chunks.push(chunk) };
  }

  const world = {
    ...{ tandem, audiences, faults, check, call, random: seededRandom(seed) },
    people: audiences.filter(({ credentials }) => credentials),
    /** The routes and tools that have done what they were asked at least once. */
    worked: new Set(),

    /** For a request that must succeed. The route is written as in openapi.json, with `values` for its parameters. */
    async use(caller, route, values = {}, body = undefined, headers = undefined) {
      const { status, text, json } = await call(caller, route, pathOf(route, values), { body, headers });
      if (status >= 300) throw new Error(`${caller.name}: ${route}: ${status} ${text}`);
      world.worked.add(route);
      return json;
    },

    async watchTerminal(caller, agent) {
      const socket = new WebSocket(`${tandem.url}/terminal/${agent}`, { headers: caller.credentials[0] });
      socket.on("message", keepStream(caller, "the terminal", () => socket.terminate()).add);
      await new Promise((resolve, reject) => socket.on("open", resolve).on("error", reject));
    },

    closeStreams() {
      for (const close of streams.splice(0)) close();
    },

    /** Waits until only questions and Telegram's slow deliveries are open. */
    async settle() {
      await poll(bot.updates.unconfirmed).toEqual([]);
      await tandem.api("GET", "/api/settings");
      await poll(() => {
        const asking = tandem.sql(
          `select thread_id from messages join turns on turns.message_id = messages.id
          join approvals on approvals.message_id = messages.id where approvals.state = 'pending' and stop is null`,
        );
        const waiting = asking.map(({ thread_id }) => `turn:${thread_id}`);
        return tandem.busyLanes().filter(({ lane }) => !lane.startsWith("chat:") && !waiting.includes(lane));
      }).toEqual([]);
    },

    /** Checks every call of the bot, drafts and edits included, against the chat that it went to. */
    async checkTelegram() {
      await poll(() => tandem.busyLanes().filter(({ lane }) => lane.startsWith("chat:"))).toEqual([]);
      for (const { args } of bot.calls) {
        const audience = audiences.find(({ chat }) => chat.id === Number(args.chat_id));
        const files = Object.values(args).filter((value) => value instanceof File);
        const contents = await Array.fromAsync(files, async (file) => `${file.name} ${await file.text()}`);
        check(audience ?? { name: "no chat" }, "Telegram", JSON.stringify([args, contents]));
      }
      expect(telegram.violations).toEqual([]);
    },

    upload: bot.file,
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
  const resources = owned.move();
  return world;
}

/** Puts each value into the route's path if it has a place there, and else into the query. */
export function pathOf(route, values) {
  let path = route.split(" ")[1];
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) {
    if (path.includes(`{${name}}`)) path = path.replace(`{${name}}`, encodeURIComponent(value));
    else if (value !== undefined) query.set(name, value);
  }
  return path.replace("{vault}", "default") + (query.size > 0 ? `?${query}` : "");
}

/** Each person gets a token, a browser's cookie and a private chat. All three write in the group. */
async function admit(tandem, bot) {
  const bearer = (token) => ({ authorization: `Bearer ${token}` });
  const agents = ["assistant", "wide"];
  const described = (name, id) => ({
    ...{ name, id, found: new Set(), isOwner: name === "owner" },
    canary: (place) => `canary${name}-${place}`,
    secret: (place) => `secret of ${name} canary${name}-${place}`,
  });

  const people = await Array.fromAsync(["owner", "ada", "ben"], async (name, at) => {
    const sharedTags = name === "ada" ? [{ tag: SHARED_TAG }] : [];
    const id = at === 0 ? name : (await tandem.api("POST", "/api/people", { name, agents, sharedTags })).person.id;
    const user = person(111 * (at + 1), name);
    await tandem.api("PUT", `/api/channels/phone/access/${user.id}`, { person: name });
    const { url } = await tandem.api("POST", `/api/people/${id}/invitations`);
    const [cookie] = (await fetch(url, { redirect: "manual" })).headers.get("set-cookie").split(";");
    const credentials = [bearer(await tandem.mint(undefined, { person: name })), { cookie, origin: tandem.url }];
    return { ...described(name, id), user, chat: bot.privately(user), credentials };
  });
  people[0].programToken = bearer(await tandem.mint("agent:read agent:send agent:write vault:default:admin"));

  await tandem.api("PUT", "/api/channels/phone/access/-1005", { name: "Garden club", requireMention: false });
  const [{ id }] = (await tandem.api("GET", "/api/people")).groups;
  await tandem.api("PATCH", `/api/people/${id}`, { agents });
  return [...people, { ...described("group", id), chat: bot.group(-1005, people[0].user) }];
}
