import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ChannelHost } from "../../model/channel.ts";
import type { Topics } from "../../model/events.ts";
import { type Address, isGroup } from "./address.ts";
import { isRefusal } from "./api.ts";
import type { Line } from "./line.ts";
import { render, type Styled } from "./markdown.ts";
import { NO_PREVIEW } from "./send.ts";
import { split } from "./split.ts";

const TICK_MS = 500;
/** Only the last part shows, so a long text is not read again from its start at each tick. */
const TAIL_LENGTH = 8000;
/** Telegram shows "typing" for 5 s. */
const TYPING_MS = 4000;
/** The bus may drop the news that a turn has ended. */
const SILENCE_MS = 5 * 60_000;

export interface PreviewDeps {
  line: Line;
  host: ChannelHost;
  /** Nothing for a chat that the bot may not write to. */
  addressOf(chat: string): Promise<Address | undefined>;
}

interface Watched {
  messageId: string;
  text: string;
  /** Whether the next words begin a new block of text. */
  isBetweenBlocks: boolean;
  awaitsPerson: boolean;
  heardAt: number;
  ended: AbortController;
}

/**
 * Shows that a turn is running, and its text so far: as a draft in a private chat, and elsewhere as a silent message
 * that is edited and at last deleted. The answer never depends on it, and comes as a new message that notifies.
 */
export async function showTurns({ line, host, addressOf }: PreviewDeps, signal: AbortSignal): Promise<void> {
  const byThread = new Map<string, Watched>();
  const showing = new Set<Promise<void>>();
  /** The keys of the preview messages that are still being edited. */
  const inUse = new Set<string>();
  let hasDrafts = true;

  /** Deletes the previews of ended turns, also those that a crash or a fault has left. */
  async function sweep(): Promise<void> {
    for (const [key, target] of await host.state.list<{ chat_id: number; message_id: number }>("preview:")) {
      if (inUse.has(key)) continue;
      const isGone = await line.call("deleteMessage", target, { isOptional: true }).catch(isRefusal);
      if (isGone) await host.state.set({ [`preview:${key}`]: undefined });
    }
  }

  function previewIn(to: Address) {
    const draft_id = randomInt(1, 2 ** 31);
    let message_id: number | undefined;
    const key = () => `${to.chat_id}:${message_id}`;
    return {
      async show(part: Styled): Promise<void> {
        if (hasDrafts && !isGroup(to.chat_id)) {
          await line.call("sendMessageDraft", { ...to, ...part, draft_id, can_stop: true }, { isOptional: true }).catch(
            // An older Bot API server does not know the method.
            (error) => (hasDrafts = error.status !== 404),
          );
        } else if (message_id) {
          await line.attempt("editMessageText", { chat_id: to.chat_id, message_id, ...part, ...NO_PREVIEW });
        } else {
          const sent = await line.attempt("sendMessage", { ...to, ...part, ...NO_PREVIEW, disable_notification: true });
          if (!sent) return;
          message_id = sent.message_id;
          inUse.add(key());
          await host.state.set({ [`preview:${key()}`]: { chat_id: to.chat_id, message_id } });
        }
      },
      [Symbol.asyncDispose]: async () => void (inUse.delete(key()) && (await sweep())),
    };
  }

  async function show(threadId: string, turn: Watched): Promise<void> {
    const chat = await host.chatOf(threadId);
    const to = chat && (await addressOf(chat));
    if (!to) return;
    const over = AbortSignal.any([signal, turn.ended.signal]);
    await using preview = previewIn(to);
    let [typedAt, shown] = [0, ""];
    while (!over.aborted && Date.now() - turn.heardAt < SILENCE_MS) {
      if (!turn.awaitsPerson && Date.now() - typedAt > TYPING_MS) {
        typedAt = Date.now();
        await line.attempt("sendChatAction", { ...to, action: "typing" });
      }
      await sleep(TICK_MS, undefined, { signal: over }).catch(() => {});
      if (over.aborted || turn.text === shown || !line.isIdle(to.chat_id)) continue;
      shown = turn.text;
      const part = split(render(shown.slice(-TAIL_LENGTH))).at(-1);
      if (part && (await addressOf(chat))) await preview.show(part);
    }
  }

  function inBackground(work: Promise<void>): void {
    const done = work.catch((err) => host.log.warn({ err, channel: host.name }, "a preview failed"));
    showing.add(done);
    void done.then(() => showing.delete(done));
  }

  function begin({ threadId, messageId }: Topics["turn"]): Watched {
    const turn = {
      messageId,
      text: "",
      isBetweenBlocks: false,
      awaitsPerson: false,
      heardAt: Date.now(),
      ended: new AbortController(),
    };
    byThread.set(threadId, turn);
    inBackground(show(threadId, turn).finally(() => Date.now() - turn.heardAt >= SILENCE_MS && end(threadId, turn)));
    return turn;
  }

  function end(threadId: string, turn: Watched): void {
    turn.ended.abort();
    if (byThread.get(threadId) === turn) byThread.delete(threadId);
  }

  function follow(event: Topics["turn"]): void {
    const isRunning = event.kind === "state" && event.state === "running";
    const turn = byThread.get(event.threadId) ?? (isRunning ? begin(event) : undefined);
    if (turn?.messageId !== event.messageId) return;
    turn.heardAt = Date.now();
    if (event.kind === "state" && !isRunning) end(event.threadId, turn);
    if (event.kind === "approval") turn.awaitsPerson = event.state === "pending";
    if (event.kind === "delta") turn.text = (turn.isBetweenBlocks ? "" : turn.text) + event.text;
    if (event.kind === "delta" || event.kind === "text") turn.isBetweenBlocks = event.kind === "text";
  }

  const unsubscribe = host.bus.subscribe("turn", host.name, follow);
  inBackground(sweep());
  if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
  unsubscribe();
  await Promise.all(showing);
}
