import { setTimeout as sleep } from "node:timers/promises";
import type { Update } from "grammy/types";
import { diagnose, type Fault, faultKey, waitLeftMs } from "../../channels/faults.ts";
import type { ChannelHost, Inbox } from "../../core/ports/channel.ts";
import { type BotApi, CallFailed } from "./api.ts";
import { sort } from "./receive.ts";

const POLL_SECONDS = 50;
/** Two pollers throw each other out in turn, so a conflict is over only once a poll has lasted this long. */
const PROBE_SECONDS = 5;
/** Telegram keeps an update for a day, and after a longer silence may number the next one lower. */
const OFFSET_LIFE_MS = 24 * 3600_000;
/** For a server that answers an empty poll at once. */
const SHORTEST_POLL_MS = 250;
const KINDS = ["message", "edited_message", "callback_query", "my_chat_member", "stopped_message_generation"] as const;

interface Offset {
  next: number;
  at: number;
}

/** Polls until `signal` aborts, and never gives up. */
export async function poll({ api, host }: { api: BotApi; host: ChannelHost }, inbox: Inbox, signal: AbortSignal) {
  const pause = (ms: number) => sleep(Math.max(ms, 0), undefined, { signal }).catch(() => {});
  let offset = await host.state.get<Offset>("offset");
  let fault = await host.state.get<Fault>(faultKey());
  let isIntroduced = false;
  let failures = 0;

  /** Once for each start: a webhook that is set later is someone's doing, and stays until the owner has looked. */
  async function introduce(): Promise<void> {
    await inbox.keep([], { me: await api.call("getMe", {}, signal) });
    await api.call("deleteWebhook", {}, signal);
    const commands = host.commands.map(({ name, does }) => ({ command: name, description: does }));
    void api.call("setMyCommands", { commands }, signal).catch(() => {});
    isIntroduced = true;
  }

  async function store(updates: Update[]): Promise<void> {
    const sorted = updates.flatMap((update) => (update && sort(update)) ?? []);
    const ids = updates.map((update) => update?.update_id).filter(Number.isSafeInteger);
    const next = ids.length > 0 ? { next: Math.max(...ids) + 1, at: Date.now() } : offset;
    const state = Object.assign({ offset: next, [faultKey()]: undefined }, ...sorted.map((one) => one.state));
    // Telegram drops every update below the offset, so the offset moves only with what is stored.
    await inbox.keep(
      sorted.map(({ chat, item }) => ({ chat, item })),
      state,
    );
    offset = next;
  }

  async function pollOnce(): Promise<void> {
    if (!isIntroduced) await introduce();
    const startedAt = performance.now();
    const timeout = fault ? (fault.kind === "conflict" ? PROBE_SECONDS : 0) : POLL_SECONDS;
    const from = offset && Math.abs(Date.now() - offset.at) < OFFSET_LIFE_MS ? offset.next : undefined;
    const updates = await api.call("getUpdates", { offset: from, timeout, allowed_updates: KINDS }, signal);
    if (!Array.isArray(updates)) throw new CallFailed(0, "its answer was no list of updates");
    if (updates.length > 0 || fault) await store(updates);
    if (fault) await host.resume();
    [fault, failures] = [undefined, 0];
    if (updates.length === 0) await pause(startedAt + SHORTEST_POLL_MS - performance.now());
  }

  if (fault?.kind === "rate") await pause(waitLeftMs(fault));
  while (!signal.aborted) {
    try {
      await pollOnce();
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof CallFailed)) throw error;
      const last = fault?.kind;
      fault = diagnose(error, { channel: host.name, count: ++failures });
      if (fault.kind !== last) host.log.warn({ channel: host.name, fault: fault.kind }, fault.detail);
      await inbox.keep([], { [faultKey()]: fault });
      await pause(waitLeftMs(fault));
    }
  }
}
