import { randomUUID } from "node:crypto";
import type { GenericMessageEvent, MemberLeftChannelEvent } from "@slack/types";
import type * as Api from "@slack/web-api";
import { slack } from "../../src/transports/slack/transport.ts";
import { startFakeServer, Violation } from "./fake-server.ts";

export const [OWNER, FRIEND, STRANGER, TEAM] = ["U0OWNER", "U0FRIEND", "U0STRANGER", "C0TEAM"];
const BOT = "U0BOT";
/** Slack may give fewer than were asked for. */
const PAGE = 15;
const MENTION = /<[!@](channel|here|everyone|subteam|[UW]\w+)|(?<!\S)@(channel|here|everyone)\b/g;
const MANIFEST = JSON.parse(new URL(slack.steps[0].link.url).searchParams.get("manifest_json"));

/** The scope that a method needs, and for those that read a conversation, the ending of it. */
const SCOPES = {
  ...Object.fromEntries(
    ["postMessage", "update", "delete", "postEphemeral"].map((name) => [`chat.${name}`, "chat:write"]),
  ),
  "conversations.open": "im:write",
  "conversations.info": ":read",
  "conversations.history": ":history",
  "conversations.replies": ":history",
  "users.info": "users:read",
  "reactions.add": "reactions:write",
  "files.getUploadURLExternal": "files:write",
  "files.completeUploadExternal": "files:write",
};

class Refusal extends Error {}

/** A workspace with one app, made from Tandem's manifest. An event that no socket takes is never sent again. */
export async function startSlack(publish) {
  const channels = new Map([TEAM, ...[OWNER, FRIEND, STRANGER].map((user) => `D${user}`)].map((id) => [id, []]));
  const [sockets, tickets, files, waiting] = [new Set(), new Set(), new Map(), new Map()];
  let clock = 0;

  function nextTs() {
    clock = Math.max(clock + 1, Date.now() * 1000 + 1);
    return String(clock).replace(/\d{6}$/, ".$&");
  }

  const messagesOf = (channel) => channels.get(channel) ?? refuse("channel_not_found");
  const find = (channel, ts) => messagesOf(channel).find((one) => one.ts === ts) ?? refuse("message_not_found");

  function store(channel, fields) {
    const message = { type: "message", ts: nextTs(), ...fields };
    messagesOf(channel).push(message);
    const root = message.thread_ts && find(channel, message.thread_ts);
    if (root) Object.assign(root, { thread_ts: root.ts, latest_reply: message.ts });
    workspace.announce(channel, message);
    return message;
  }

  /** Checks a message's text and blocks as Slack does, and notes whom it would notify. */
  function contentOf({ text = "", blocks = "[]", metadata }) {
    const parsed: Api.KnownBlock[] = JSON.parse(blocks);
    const markdown = parsed.flatMap((block) => (block.type === "markdown" ? block.text : [])).join("\n");
    const buttons = parsed.flatMap((block) => (block.type === "actions" ? block.elements : []));
    if (markdown.length > 12_000) refuse("msg_blocks_too_long");
    if (parsed.length + (markdown.match(/^(#|---)/gm)?.length ?? 0) > 50) refuse("invalid_blocks");
    if (parsed.some((block) => block.type === "section" && block.text.text.length > 3000))
      throw new Violation("A section is too long");
    if (buttons.length > 25 || buttons.some((one) => one.text.text.length > 75))
      throw new Violation("Buttons are too many, or too long");
    if (new Set(buttons.map((one) => one.action_id)).size < buttons.length)
      throw new Violation("Two buttons have one id");
    workspace.pings.push(...(markdown.match(MENTION) ?? []), ...(text.match(/<[!@]/g) ?? []));
    return { text, blocks: parsed, ...(metadata && { metadata: JSON.parse(metadata) }) };
  }

  function pageOf(
    all,
    { oldest = "0", latest = "9999999999", inclusive, cursor = "0", include_all_metadata },
    first = [],
  ) {
    const isBefore = (one, other) => Number(one) < Number(other) || (inclusive === "true" && one === other);
    const within = all.filter(({ ts }) => isBefore(oldest, ts) && isBefore(ts, latest));
    const has_more = within.length > Number(cursor) + PAGE;
    const messages = [...first, ...within.slice(Number(cursor), Number(cursor) + PAGE)].map((one) =>
      include_all_metadata === "true" ? one : { ...one, metadata: undefined },
    );
    const response_metadata = { next_cursor: has_more ? String(Number(cursor) + PAGE) : "" };
    return { ok: true, messages, has_more, response_metadata } satisfies Api.ConversationsHistoryResponse;
  }

  const METHODS = {
    "auth.test": () =>
      ({ ok: true, user_id: BOT, user: "tandem", team: "Acme", bot_id: "B0BOT" }) satisfies Api.AuthTestResponse,
    "apps.connections.open"() {
      const ticket = randomUUID();
      tickets.add(ticket);
      return { ok: true, url: `${server.socketUrl}/link?ticket=${ticket}` } satisfies Api.AppsConnectionsOpenResponse;
    },
    "users.info": ({ user }) =>
      ({
        ok: true,
        user: { id: user, real_name: user.slice(2).toLowerCase(), profile: { display_name: "" } },
      }) satisfies Api.UsersInfoResponse,
    "conversations.info": ({ channel }) =>
      ({ ok: true, channel: { id: channel, name: "team" } }) satisfies Api.ConversationsInfoResponse,
    "conversations.open": ({ users }) =>
      channels.has(`D${users}`)
        ? ({ ok: true, channel: { id: `D${users}` } } satisfies Api.ConversationsOpenResponse)
        : refuse("user_not_found"),
    "conversations.history": (args) =>
      pageOf(
        messagesOf(args.channel)
          .filter(({ ts, thread_ts = ts, subtype }) => thread_ts === ts || subtype === "thread_broadcast")
          .reverse(),
        args,
      ),
    "conversations.replies"(args) {
      const named = messagesOf(args.channel).find(({ ts }) => ts === args.ts) ?? refuse("thread_not_found");
      const root = find(args.channel, named.thread_ts ?? named.ts);
      return pageOf(
        messagesOf(args.channel).filter((one) => one !== root && one.thread_ts === root.ts),
        args,
        [root],
      );
    },
    "chat.postMessage"({ channel, thread_ts, unfurl_links, unfurl_media, ...args }) {
      if (unfurl_links !== "false" || unfurl_media !== "false")
        throw new Violation("Slack would fetch a message's links");
      const { ts } = store(channel, { user: BOT, bot_id: "B0BOT", thread_ts, ...contentOf(args) });
      return { ok: true, channel, ts } satisfies Api.ChatPostMessageResponse;
    },
    "chat.update"({ channel, ts, ...args }) {
      if (Buffer.byteLength(args.text) > 4000) throw new Violation("msg_too_long");
      const message = Object.assign(find(channel, ts), contentOf(args));
      workspace.announce(channel, { type: "message", subtype: "message_changed", ts: nextTs(), message });
      return { ok: true, channel, ts } satisfies Api.ChatUpdateResponse;
    },
    "chat.delete": ({ channel, ts }) => ({
      ok: Boolean(messagesOf(channel).splice(messagesOf(channel).indexOf(find(channel, ts)), 1)),
    }),
    "chat.postEphemeral": ({ user, text }) => ({ ok: Boolean(workspace.asides.push({ user, text })) }),
    "reactions.add"({ channel, timestamp, name }) {
      const message = find(channel, timestamp);
      if (message.reactions) refuse("already_reacted");
      message.reactions = [{ name }];
      return { ok: true };
    },
    "files.getUploadURLExternal"({ filename, length }) {
      const file_id = `F${files.size}`;
      files.set(file_id, { name: filename, size: Number(length) });
      return {
        ok: true,
        file_id,
        upload_url: `${server.url}/upload/${file_id}`,
      } satisfies Api.FilesGetUploadURLExternalResponse;
    },
    "files.completeUploadExternal"({ channel_id, thread_ts, initial_comment: text = "", ...args }) {
      const shared = JSON.parse(args.files).map(({ id }) => files.get(id));
      if (shared.some(({ bytes, size }) => bytes?.length !== size))
        throw new Violation("A file was not uploaded whole");
      store(channel_id, {
        user: BOT,
        thread_ts,
        text,
        subtype: "file_share",
        files: shared.map(({ name }) => ({ id: name, name })),
      });
      return { ok: true };
    },
  };

  async function serveApi(method, args, token) {
    const call = { method, args };
    workspace.calls.push(call);
    const order = await workspace.intercept?.(call);
    if (order instanceof Response) return order;
    if (token !== (method === "apps.connections.open" ? workspace.appToken : workspace.botToken))
      refuse("invalid_auth");
    const needed = SCOPES[method]?.replace(/^:/, args.channel?.startsWith("D") ? "im:" : "channels:");
    if (needed && !workspace.scopes.has(needed)) return Response.json({ ok: false, error: "missing_scope", needed });
    if (!METHODS[method]) throw new Violation(`There is no method ${method}`);
    const result = METHODS[method](args);
    return order ?? Response.json(result);
  }

  async function serve(request) {
    const [, kind, name] = new URL(request.url).pathname.split("/");
    const token = request.headers.get("authorization")?.replace("Bearer ", "");
    if (kind === "upload")
      return new Response(`OK - ${Object.assign(files.get(name), { bytes: await request.bytes() }).size}`);
    if (kind === "files-pri") return Response.redirect(`${server.url}/files-origin/${name}`);
    if (kind === "files-origin") {
      const isAllowed = token === workspace.botToken && workspace.scopes.has("files:read");
      const { bytes, mimetype } = isAllowed
        ? files.get(name)
        : { bytes: "<html>Sign in</html>", mimetype: "text/html" };
      return new Response(bytes, { headers: { "content-type": mimetype } });
    }
    return serveApi(name, Object.fromEntries(new URLSearchParams(await request.text())), token).catch((error) =>
      error instanceof Refusal ? Response.json({ ok: false, error: error.message }) : Promise.reject(error),
    );
  }

  const server = await startFakeServer(
    serve,
    (socket, url) => {
      if (!tickets.delete(url.searchParams.get("ticket"))) return socket.close();
      const pinging = setInterval(() => socket.ping(), 10_000);
      sockets.add(socket);
      socket.on("message", (data) => waiting.get(JSON.parse(data).envelope_id)?.(true));
      socket.on("close", () => [sockets.delete(socket), clearInterval(pinging)]);
      socket.send(JSON.stringify({ type: "hello", num_connections: sockets.size }));
    },
    publish,
  );

  /** Says whether it was acknowledged. */
  function deliver(type, payload) {
    const [socket, envelope_id] = [[...sockets].at(-1), randomUUID()];
    const { promise, resolve } = Promise.withResolvers();
    if (!socket) return Promise.resolve(false);
    const giveUp = () => resolve(false);
    waiting.set(envelope_id, resolve);
    socket.setMaxListeners(0).once("close", giveUp).send(JSON.stringify({ type, envelope_id, payload }));
    return promise.finally(() => socket.off("close", giveUp));
  }
  const emit = (event) => deliver("events_api", { type: "event_callback", event });

  const workspace = {
    ...server,
    ...{
      botToken: `xoxb-1-2-${randomUUID()}`,
      appToken: `xapp-1-A${Date.now()}${server.url.slice(-4)}-3-${randomUUID()}`,
    },
    scopes: new Set(MANIFEST.oauth_config.scopes.bot),
    ...{ calls: [], pings: [], asides: [] },
    /** Runs before each call of the API, and may give its Response, or "disconnect". */
    intercept: undefined,
    config: () => ({ botToken: workspace.botToken, appToken: workspace.appToken, apiUrl: `${server.url}/api` }),
    emit,

    announce: (channel, message, type = "message") =>
      emit({
        ...message,
        type,
        channel,
        event_ts: message.ts,
        channel_type: channel.startsWith("D") ? "im" : "channel",
      } satisfies GenericMessageEvent),

    /** Whether all that the app has been sent is acknowledged. It takes envelopes in order, and only once it has caught up. */
    isDrained: () => emit({ type: "team_rename" }),

    /** Asks the app to move to a new socket, as Slack does every few hours. */
    refresh() {
      for (const socket of sockets) socket.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
    },

    leave: (user) =>
      emit({
        type: "member_left_channel",
        user,
        channel: TEAM,
        channel_type: "C",
        team: "T0",
        event_ts: nextTs(),
      } satisfies MemberLeftChannelEvent),

    /** The fields of a message that has this file. */
    withFile(name, bytes, mimetype = "text/plain") {
      const id = `F${files.size}`;
      files.set(id, { bytes, mimetype });
      return {
        subtype: "file_share",
        files: [{ id, name, mimetype, size: bytes.length, url_private_download: `${server.url}/files-pri/${id}` }],
      };
    },

    /** What one person sees and does: in private, or in a channel or one of its threads. */
    chat(user, channel = `D${user}`, thread_ts = undefined) {
      const isHere = (one) => one.user === BOT && (channel.startsWith("D") || one.thread_ts === thread_ts);
      const seen = () =>
        messagesOf(channel)
          .filter(isHere)
          .map(({ ts: id, text, blocks = [], files = [], thread_ts: thread }) => {
            const buttons = blocks.find(({ type }) => type === "actions")?.elements ?? [];
            const shown = blocks[0]?.text.text ?? blocks[0]?.text ?? text;
            return { id, thread, text: shown, files: files.map(({ name }) => name), buttons, asks: buttons.length > 0 };
          });
      return {
        seen,
        texts: () => seen().map(({ text }) => text),
        write(typed, fields = {}) {
          const text = typed
            .replaceAll("&", "&amp;")
            .replaceAll("<", "&lt;")
            .replaceAll(">", "&gt;")
            .replaceAll("@tandem", `<@${BOT}>`);
          return store(channel, { user, text, thread_ts, ...fields });
        },
        press({ id, thread, buttons }, label) {
          const { value, action_id } = buttons.find(({ text }) => text.text === label);
          const actions = [{ type: "button", action_id, value, action_ts: nextTs() }];
          return deliver("interactive", {
            type: "block_actions",
            user: { id: user },
            channel: { id: channel },
            message: { ts: id, thread_ts: thread },
            actions,
          });
        },
      };
    },
  };
  return workspace;
}

function refuse(error) {
  throw new Refusal(error);
}
