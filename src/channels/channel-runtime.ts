import { once } from "node:events";
import { addedChannels, hasLostAgent } from "../agents/routing.ts";
import type { Accept } from "../conversations/accept.ts";
import { makeChatsDue } from "../conversations/chat-lanes.ts";
import { chatKey, chatOfThread, dispatch } from "../conversations/chats.ts";
import { MENU } from "../conversations/commands.ts";
import { RetryLater, TandemError } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import type { Log } from "../core/log.ts";
import type { Access } from "../core/ports/access.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { Channel, ChannelHost } from "../core/ports/channel.ts";
import { assignAdvice } from "../core/reasons.ts";
import type { Credentials } from "../credentials/credentials.ts";
import { type Db, transact } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Channels } from "./admin.ts";
import { createChannelWorkers } from "./outbound.ts";
import { channelState } from "./state.ts";

export interface ChannelRuntimeDeps {
  db: Db;
  lanes: Lanes;
  bus: Bus;
  log: Log;
  channels: Channels;
  credentials: Credentials;
  accept: Accept;
}

/** Saving the channel has its work go on at once. */
const UNREADABLE_RECHECK_MS = 3600_000;

type Ability = "edit" | "react" | "download";
type Input<Name extends Ability> = Parameters<NonNullable<Channel[Name]>>[0];

/** Stands in for a channel whose secret cannot be read. It calls no service, and all its work waits. */
function withoutSecret(name: string, detail: string): Channel {
  const wait = () => Promise.reject(new RetryLater(detail, new Date(Date.now() + UNREADABLE_RECHECK_MS)));
  return {
    send: wait,
    take: wait,
    listen: async (_, signal) => void (signal.aborted || (await once(signal, "abort"))),
    status: async () => [{ check: `channel ${name}`, status: "fail", detail }],
  };
}

export type ChannelRuntime = ReturnType<typeof createChannelRuntime>;

/** Joins channels to their transports: opens them, runs their lanes, and lets an attached session use them. */
export function createChannelRuntime({ db, lanes, bus, log, channels, credentials, accept }: ChannelRuntimeDeps) {
  const opened = new Map<string, { stamp: string; channel: Promise<Channel> }>();
  const stopping = new AbortController();

  const say = (channel: string, chat: string, text: string) =>
    transact(db, async (tx) => void (await dispatch(tx, lanes, channel, { chat, text })));

  function hostOf(name: string): ChannelHost {
    const source = { channel: name, source: `channel:${name}`, author: "person" } as const;
    return {
      name,
      log,
      bus,
      state: channelState(db, name),
      stopping: stopping.signal,
      commands: MENU,
      accept: async ({ meta, ...arrival }) => void (await accept({ ...arrival, ...source, extra: meta })),
      async accepted(prefix) {
        const rows = await db
          .selectFrom("messages")
          .select("source_id")
          .where("source", "=", source.source)
          .where(({ eb, fn, lit }) => eb(fn("substr", ["source_id", lit(1), lit(prefix.length)]), "=", prefix))
          .orderBy("seq")
          .execute();
        return rows.map(({ source_id }) => source_id);
      },
      say: (chat, text) => say(name, chat, text),
      resume: () => transact(db, (tx) => makeChatsDue(tx, lanes, name)),
      chatOf: (threadId) => chatOfThread(db, name, threadId),
      async moveChat(from, to) {
        const keyed = (chat: string) =>
          db
            .selectFrom("threads")
            .select("id")
            .where((row) => row.and({ channel: name, key: chatKey(chat) }));
        await db
          .updateTable("threads")
          .set({ key: chatKey(to) })
          .where(({ and, eb, exists, not }) => and([eb("id", "in", keyed(from)), not(exists(keyed(to)))]))
          .execute();
      },
    };
  }

  /** Nothing for a vault channel. The stored set-up is read each time, since another machine may have changed it. */
  async function find(name: string): Promise<Channel | undefined> {
    const found = await channels.setupOf(name);
    if (!found) return void opened.delete(name);
    const lost = found.setup.secret === undefined ? await credentials.unreadable() : [];
    const unreadable = lost.find(({ key }) => key.kind === "channel" && key.name === name);
    if (unreadable) return withoutSecret(name, unreadable.message);
    const stamp = JSON.stringify(found.setup);
    if (opened.get(name)?.stamp !== stamp)
      opened.set(name, { stamp, channel: found.transport.open(found.setup, hostOf(name)) });
    return opened.get(name)?.channel;
  }

  async function open(name: string): Promise<Channel> {
    const channel = await find(name);
    if (channel) return channel;
    throw new TandemError("unknown_channel", `The channel ${name} was removed, or no longer has a transport.`);
  }

  async function able<Name extends Ability>(name: string, ability: Name, words: string) {
    await channels.require(name);
    const act = (await find(name))?.[ability];
    if (act) return act as NonNullable<Channel[Name]>;
    throw new TandemError("invalid_request", `The transport of ${name} cannot ${words}. Send a reply instead.`);
  }

  const { workers, stopListening } = createChannelWorkers({ db, lanes, bus, log, open });

  async function status(name: string): Promise<Finding[]> {
    const ofTransport = (await (await find(name))?.status?.()) ?? [];
    if (!(await hasLostAgent(db, name))) return ofTransport;
    const detail = `The agent that answered ${name} has been removed, so its messages wait.`;
    return [{ check: `agent of ${name}`, status: "fail", detail, fix: assignAdvice(name) }, ...ofTransport];
  }

  return {
    workers,
    find,
    status,
    /** The status of every channel. */
    findings: async () => (await Array.fromAsync(await addedChannels(db), ({ name }) => status(name))).flat(),

    async access(name: string): Promise<Access> {
      await channels.require(name);
      const access = (await find(name))?.access;
      if (access) return access;
      throw new TandemError(
        "invalid_request",
        `${name} is no bot. A token says who may write to it: see \`tandem token\`.`,
      );
    },

    close(graceMs: number): void {
      stopListening();
      setTimeout(() => stopping.abort(), graceMs).unref();
    },

    edit: async (name: string, change: Input<"edit">) => (await able(name, "edit", "edit messages"))(change),
    react: async (name: string, reaction: Input<"react">) => (await able(name, "react", "react"))(reaction),
    download: async (name: string, fileId: string) => (await able(name, "download", "download files"))(fileId),
  };
}
