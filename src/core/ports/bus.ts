import { addAbortListener } from "node:events";
import type { ErrorCode } from "../errors.ts";
import type { TurnEvent } from "../events.ts";
import type { Settings } from "../settings.ts";
import type { RelayTopics } from "./terminal.ts";

export interface Topics extends RelayTopics {
  /** Keyed by channel. */
  turn: TurnEvent & { messageId: string; threadId: string; audience: string };
  /** Keyed by channel: someone has begun to follow it, so each running turn should publish its `so_far`. */
  joined: null;
  /** Keyed by thread: the running turn should look at its stored messages for a stop or a steer. */
  control: null;
  /** Keyed by channel: there is news for its attached clients, or one session's waiting calls are to end. */
  attached: { interrupt: string } | null;
  /** Keyed by scratch channel: what `/ui/events` shows. */
  ui: { event: "reply" | "edit" | "permission"; data: object };
  /** Keyed by approval: it may have been answered. */
  approval: null;
  /** Keyed by channel: it has been changed or removed. */
  channel: null;
  /** Keyed by channel: what was filed under this name has moved to another. */
  renamed: null;
  /** Keyed by outbound message: its transport has sent it, or refused it for good. */
  sent: { ids: string[]; error?: string };
  /** Keyed by remote vault: some work in its lane has ended. */
  vault: null;
  /** Keyed by the kind of lane: one is due, and is placed on this node. */
  wake: { nodeId?: string };
  /** News may have been lost, with a connection or with a node. */
  gap: null;
  /** A node has joined, is draining or has stopped. */
  nodes: null;
  /** Keyed by a job's note: its `when` has been run. */
  checked: null;
  /** A model call has been paid for. */
  booked: null;
  /** An agent has changed, background work was stopped or a thread deleted: each node should look at what it keeps. */
  review: null;
  /** Keyed by the kind of call and the node that is to carry it out. */
  "node-call": { callId: string; call: unknown };
  /** Keyed by call. */
  "node-answer": { found: unknown } | { code: ErrorCode; error: string; details: Record<string, unknown> };
  /** The owner has changed the settings, to these. */
  settings: Settings;
}

/** The topics that say no more than "look again". After a gap, all who listen to one are told to. */
export const NUDGES: (keyof Topics)[] = [
  "control",
  "joined",
  "vault",
  "attached",
  "approval",
  "channel",
  "renamed",
  "gap",
  "nodes",
  "booked",
  "review",
];

/** Carries live news, and may drop it. Whatever matters is stored before it is published. */
export interface Bus {
  publish<Topic extends keyof Topics>(topic: Topic, key: string, payload: Topics[Topic]): void;
  /** Returns the way to stop listening. */
  subscribe<Topic extends keyof Topics>(
    topic: Topic,
    key: string,
    listen: (payload: Topics[Topic]) => void,
  ): () => void;
}

interface Wait {
  topic: keyof Topics;
  key: string;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Looks again this often even without news. */
  everyMs?: number;
}

/** Yields at once and after each piece of news, until the time is up or `signal` aborts. */
export async function* onEachNews(bus: Bus, { topic, key, signal, timeoutMs, everyMs }: Wait): AsyncGenerator<void> {
  let news = Promise.withResolvers<void>();
  const wake = () => news.resolve();
  using waiting = new DisposableStack();
  const end = () => waiting.dispose();
  waiting.defer(wake);
  waiting.defer(bus.subscribe(topic, key, wake));
  if (signal) waiting.use(addAbortListener(signal, end));
  if (timeoutMs !== undefined) waiting.use(setTimeout(end, timeoutMs));
  if (everyMs !== undefined) waiting.use(setInterval(wake, everyMs).unref());
  while (!waiting.disposed && !signal?.aborted) {
    yield;
    await news.promise;
    news = Promise.withResolvers();
  }
}

/** Calls `look` now and after each piece of news, until it finds something. Undefined if the wait ends first. */
export async function waitUntil<Found>(bus: Bus, wait: Wait, look: () => Promise<Found>): Promise<Found | undefined> {
  for await (const _ of onEachNews(bus, wait)) {
    const found = await look();
    if (found) return found;
  }
  return undefined;
}
