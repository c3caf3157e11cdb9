import { randomUUID } from "node:crypto";
import * as spec from "discord-api-spec/zod";
import {
  type APIMessage,
  ApplicationFlags,
  ChannelType,
  RESTJSONErrorCodes as Code,
  GatewayCloseCodes,
  GatewayIntentBits,
  GatewayOpcodes,
  MessageFlags,
} from "discord-api-types/v10";
import { startFakeServer, Violation } from "./fake-server.ts";

export const [OWNER, FRIEND, STRANGER, TEAM] = ["1001", "1002", "1003", "2001"];
const GUILD = "3001";
export const [BOTS_ROLE, OTHER_ROLE] = ["4001", "4002"];
const NAMES = { [OWNER]: "owner", [FRIEND]: "friend", [STRANGER]: "stranger" };
const EPOCH = 1_420_070_400_000;

const refusal = (status, code, message) => Response.json({ code, message }, { status });
const refuse = (...why) => Promise.reject(refusal(...why));

/** Checks a value against Discord's own description of its API. */
function conforming(schema, value) {
  const { error } = schema.safeParse(value);
  if (error) throw new Violation(error.message);
  return value;
}

/** One bot, in one server. A session keeps the events that it has missed, and without a session they are gone. */
export async function startDiscord(publish) {
  let clock = 0n;
  function nextId() {
    const now = (BigInt(Date.now() - EPOCH) << 22n) + 1n;
    clock = now > clock ? now : clock + 1n;
    return String(clock);
  }
  const me = String(BigInt(nextId()) + BigInt(Math.floor(Math.random() * 2 ** 20)));
  const userOf = (id) => ({
    ...{ id, username: NAMES[id] ?? "tandem", global_name: null, avatar: null, discriminator: "0" },
    ...{ public_flags: 0, flags: 0, primary_guild: null, ...(id === me && { bot: true }) },
  });
  const channels = new Map([
    [TEAM, { id: TEAM, type: ChannelType.GuildText, guild_id: GUILD, name: "team" }],
    ...Object.keys(NAMES).map((user) => [`9${user}`, { id: `9${user}`, type: ChannelType.DM }]),
  ]);
  const [messages, files, sessions] = [[], new Map(), new Map()];

  const channelOf = async (id) => channels.get(id) ?? refuse(404, Code.UnknownChannel, "Unknown Channel");
  async function messageOf(channel, id) {
    await channelOf(channel);
    return (
      messages.find((one) => one.id === id && one.channel_id === channel) ??
      refuse(404, Code.UnknownMessage, "Unknown Message")
    );
  }

  /** Without the intent, a message in a server has content only if it mentions the bot. */
  function asSeen(message, readsAll) {
    const isOpen =
      readsAll ||
      !channels.get(message.channel_id).guild_id ||
      [message.author, ...message.mentions].some(({ id }) => id === me);
    const attachments = message.attachments.map((file) => ({ ...file, url: `${file.url}?ex=${bot.fileKey}` }));
    return isOpen ? { ...message, attachments } : { ...message, content: "", attachments: [] };
  }

  function dispatch(session, t, d) {
    const event = { op: GatewayOpcodes.Dispatch, s: session.events.length + 1, t, d };
    session.events.push(event);
    session.socket?.send(JSON.stringify(event));
  }

  function store(channel_id, author, { content = "", attachments = [], components = [], ...more }) {
    const mentions = Array.from(content.matchAll(/<@(\d+)>/g), ([, id]) => userOf(id));
    const mention_roles = Array.from(content.matchAll(/<@&(\d+)>/g), ([, id]) => id);
    const message: APIMessage = conforming(spec.MessageResponseSchema, {
      ...{ id: nextId(), type: 0, channel_id, author: userOf(author), content, mentions, attachments, components: [] },
      ...{ timestamp: new Date().toISOString(), edited_timestamp: null, flags: 0, mention_roles, embeds: [] },
      ...{ pinned: false, mention_everyone: false, tts: false },
    });
    messages.push(Object.assign(message, { components }, more));
    channels.get(channel_id).last_message_id = message.id;
    bot.announce(message);
    return message;
  }

  function attachment(filename, bytes, content_type) {
    const id = nextId();
    files.set(id, bytes);
    return { id, filename, content_type, size: bytes.length, url: `${server.url}/cdn/${id}`, proxy_url: server.url };
  }

  function checked(schema, body) {
    const { content = "", allowed_mentions, flags, components = [] } = conforming(schema, body);
    if (content.length > 2000) throw new Violation("A message is over 2,000 characters");
    if (components.length > 5 || components.some((row) => row.components.length > 5))
      throw new Violation("Too many buttons");
    if (!(flags & (MessageFlags.SuppressEmbeds | MessageFlags.Ephemeral)))
      throw new Violation("Discord would fetch a message's links");
    if (allowed_mentions?.parse?.length !== 0) bot.pings.push(...(content.match(/@everyone|@here|<@&?\d+>/g) ?? []));
    return body;
  }

  const threadsWhere = (isArchived) => ({
    threads: [...channels.values()].filter((one) => one.parent_id && one.isArchived === isArchived),
  });

  const ROUTES = {
    "GET users/@me": () => userOf(me),
    "GET applications/@me": () => ({ id: me, flags: bot.readsAll ? ApplicationFlags.GatewayMessageContentLimited : 0 }),
    "GET gateway/bot": () => ({
      ...{ url: `${server.socketUrl}/new`, shards: 1 },
      session_start_limit: {
        total: 1000,
        remaining: 1000 - bot.identifies,
        reset_after: 3_600_000,
        max_concurrency: 1,
      },
    }),
    "POST users/@me/channels": (_, body) =>
      channelOf(`9${conforming(spec.CreatePrivateChannelRequestSchema, body).recipient_id}`),
    "GET channels/ID": ([id]) => channelOf(id),
    "GET guilds/ID/roles": () => [{ id: OTHER_ROLE }, { id: BOTS_ROLE, tags: { bot_id: me } }],
    "GET guilds/ID/threads/active": () => threadsWhere(false),
    "GET channels/ID/threads/archived/public": () => threadsWhere(true),
    "POST channels/ID/typing": ([id]) => channelOf(id).then(() => undefined),
    async "GET channels/ID/messages"([id], _, query) {
      await channelOf(id);
      const later = messages.filter((one) => one.channel_id === id && BigInt(one.id) > BigInt(query.get("after")));
      return later
        .slice(0, Number(query.get("limit") ?? 50))
        .reverse()
        .map((one) => asSeen(one, bot.readsAll));
    },
    "GET channels/ID/messages/ID": async (ids) => asSeen(await messageOf(...ids), bot.readsAll),
    async "POST channels/ID/messages"([id], { uploads = [], ...body }) {
      await channelOf(id);
      const { content, components, nonce, enforce_nonce, message_reference, flags } = checked(
        spec.MessageCreateRequestSchema,
        body,
      );
      if (!content && uploads.length === 0) throw new Violation("A message is empty");
      const attachments = uploads.map(({ name, bytes, type }) => attachment(name, bytes, type));
      const same = enforce_nonce && messages.find((one) => one.nonce === nonce);
      return same || store(id, me, { content, components, attachments, nonce, message_reference, flags });
    },
    "PATCH channels/ID/messages/ID": async (ids, body) =>
      Object.assign(await messageOf(...ids), checked(spec.MessageEditRequestPartialSchema, body)),
    "DELETE channels/ID/messages/ID": async (ids) => void messages.splice(messages.indexOf(await messageOf(...ids)), 1),
    async "POST channels/ID/messages/ID/threads"([parent_id, id], body) {
      await messageOf(parent_id, id);
      if (!bot.mayOpenThreads) return refuse(403, Code.MissingPermissions, "Missing Permissions");
      if (channels.has(id))
        return refuse(400, Code.ThreadAlreadyCreatedForMessage, "A thread has already been created for this message");
      const { name } = conforming(spec.CreateTextThreadWithMessageRequestSchema, body);
      return channels
        .set(id, { id, type: ChannelType.PublicThread, guild_id: GUILD, parent_id, name, isArchived: false })
        .get(id);
    },
    "POST interactions/ID/TOKEN/callback": ([id], { type }) => void bot.acknowledged.push({ id, type }),
    "POST webhooks/ID/TOKEN": (_, body) =>
      void bot.asides.push(checked(spec.IncomingWebhookRequestPartialSchema, body).content),
  };

  async function serve(request) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname.startsWith("/cdn/"))
      return searchParams.get("ex") === bot.fileKey
        ? new Response(files.get(pathname.slice(5)))
        : new Response("This content is no longer available.", { status: 404 });
    const path = decodeURIComponent(pathname).replace("/api/v10/", "");
    const route = `${request.method} ${path.replace(/token-[\w-]+/, "TOKEN").replace(/\d+/g, "ID")}`;
    const call = { route, body: await bodyOf(request) };
    bot.calls.push(call);
    const order = await bot.intercept?.(call);
    if (order instanceof Response) return order;
    if (!route.includes("TOKEN") && request.headers.get("authorization") !== `Bot ${bot.token}`)
      return refusal(401, 0, "401: Unauthorized");
    if (!ROUTES[route]) throw new Violation(`There is no route ${route}`);
    try {
      const result = await ROUTES[route](path.match(/\d+/g), call.body, searchParams);
      return order ?? (result ? Response.json(result) : new Response(null, { status: 204 }));
    } catch (error) {
      if (error instanceof Response) return error;
      throw error;
    }
  }

  function onSocket(socket, { pathname }) {
    const say = (op, d) => socket.send(JSON.stringify({ op, d }));
    function attach(id) {
      const session = Object.assign(sessions.get(id), { socket });
      socket.on("close", (code) => {
        if (session.socket === socket) session.socket = undefined;
        if (code === 1000 || code === 1001) sessions.delete(id);
      });
      return session;
    }
    socket.on("message", (data) => {
      const { op, d } = JSON.parse(data);
      if (op === GatewayOpcodes.Heartbeat) return say(GatewayOpcodes.HeartbeatAck);
      if (d.token !== bot.token) return socket.close(GatewayCloseCodes.AuthenticationFailed);
      if (op === GatewayOpcodes.Resume) {
        if (pathname !== "/resume" || !sessions.has(d.session_id)) return say(GatewayOpcodes.InvalidSession, false);
        const session = attach(d.session_id);
        for (const event of session.events.slice(d.seq)) socket.send(JSON.stringify(event));
        return dispatch(session, "RESUMED", {});
      }
      bot.identifies++;
      const [session_id, readsAll] = [randomUUID(), Boolean(d.intents & GatewayIntentBits.MessageContent)];
      if (readsAll && !bot.readsAll) return socket.close(GatewayCloseCodes.DisallowedIntents);
      sessions.set(session_id, { events: [], readsAll });
      dispatch(attach(session_id), "READY", {
        session_id,
        resume_gateway_url: `${server.socketUrl}/resume`,
        user: userOf(me),
      });
    });
    say(GatewayOpcodes.Hello, { heartbeat_interval: 41_250 });
  }

  const server = await startFakeServer(serve, onSocket, publish);
  const bot = {
    ...server,
    ...{
      id: me,
      token: `${btoa(me).replaceAll("=", "")}.Gabcde.${randomUUID()}`,
      readsAll: true,
      mayOpenThreads: true,
    },
    ...{ identifies: 0, calls: [], pings: [], asides: [], acknowledged: [], channels },
    /** Changing it makes the addresses of files run out. */
    fileKey: "1",
    /** Runs before each call of the API, and may give its Response, or "disconnect". */
    intercept: undefined,
    config: () => ({ token: bot.token, apiUrl: `${server.url}/api` }),
    isConnected: () => sessions.values().some(({ socket }) => socket),

    announce(message) {
      for (const session of sessions.values()) dispatch(session, "MESSAGE_CREATE", asSeen(message, session.readsAll));
    },

    /** Whether a client that has stored this place has stored all that people have done in its session. */
    isDrained(stored) {
      const { socket, events } = sessions.get(stored?.sessionId) ?? {};
      return Boolean(socket) && events.slice(stored.sequence).every(({ t, d }) => t === "RESUMED" || d.author?.bot);
    },

    /** Ends every session, as a long absence does, or closes their sockets with a code. */
    endSessions(code = GatewayCloseCodes.SessionTimedOut) {
      for (const { socket } of sessions.values()) socket?.close(code);
      sessions.clear();
    },

    /** The fields of a message that has this file. */
    withFile: (name, bytes, type = "text/plain") => ({ attachments: [attachment(name, bytes, type)] }),

    /** What one person sees and does: in private, or in a channel or a thread. */
    chat(user, channel = `9${user}`) {
      const seen = () =>
        messages
          .filter(({ channel_id, author }) => channel_id === channel && author.id === me)
          .map((message) => {
            const { id, content: text, attachments, components } = message;
            const buttons = components.flatMap((row) => row.components);
            return {
              id,
              text,
              files: attachments.map(({ filename }) => filename),
              buttons,
              asks: buttons.length > 0,
              message,
            };
          });
      return {
        seen,
        texts: () => seen().map(({ text }) => text),
        write: (typed, fields = {}) =>
          store(channel, user, { content: typed.replaceAll("@tandem", `<@${me}>`), ...fields }),
        press({ message, buttons }, label) {
          const data = { custom_id: buttons.find((one) => one.label === label).custom_id, component_type: 2 };
          const who = channels.get(channel).guild_id ? { member: { user: userOf(user) } } : { user: userOf(user) };
          const press = { id: nextId(), type: 3, token: `token-${randomUUID()}`, message, data, ...who };
          for (const session of sessions.values()) dispatch(session, "INTERACTION_CREATE", press);
        },
      };
    },
  };
  return bot;
}

async function bodyOf(request) {
  if (!request.headers.get("content-type")?.startsWith("multipart/")) return request.body ? request.json() : undefined;
  const { payload_json, ...parts } = Object.fromEntries(await request.formData());
  const uploads = await Array.fromAsync(Object.values(parts), async (file) => ({
    name: file.name,
    type: file.type,
    bytes: await file.bytes(),
  }));
  return { ...JSON.parse(payload_json), uploads };
}
