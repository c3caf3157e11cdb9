import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Part, wholeText } from "../core/answer.ts";
import { advance } from "../core/live-answer.ts";
import type { Topics } from "../core/ports/bus.ts";
import type { ChannelHost } from "../core/ports/channel.ts";
import { withoutSilence } from "../core/silence.ts";
import { type Address, isGroup } from "../transports/telegram/address.ts";
import { isRefusal } from "../transports/telegram/api.ts";
import { render, type Styled, unstyled } from "../transports/telegram/markdown.ts";
import { NO_PREVIEW } from "../transports/telegram/send.ts";
import { split } from "../transports/telegram/split.ts";
import { type ChatClient, Delayed } from "./calls.ts";

const TICK_MS = 500;
/** Only the last part shows, so a long text is not read again from its start at each tick. */
const TAIL_LENGTH = 8000;
/** Telegram shows "typing" for 5 s. */
const TYPING_MS = 4000;
/** Telegram shows a draft, and with it the stop button, for 30 s. One renewal may fail. */
const RENEW_MS = 10_000;
/** The bus may drop the news that a turn has ended. So a silent turn is asked to speak, and given up if it does not. */
const SILENCE_MS = { ask: 60_000, giveUp: 5 * 60_000 };

export interface PreviewDeps {
  line: ChatClient;
  host: ChannelHost;
  /** Nothing for a chat that the bot may not write to. */
  addressOf(chat: string): Promise<Address | undefined>;
}

/** A running message. */
interface Turn {
  parts: Part[];
  /** What it has already sent to the chat. */
  sent: string[];
  awaitsPerson: boolean;
  heardAt: number;
}

/** A thread's running messages share a preview, since a chat has one draft. */
interface Watched {
  turns: Map<string, Turn>;
  /** Aborts when a message has been sent or a turn has ended. What still runs then gets a new preview. */
  outdated: AbortController;
}

interface Target {
  chat_id: number;
  message_id: number;
}

/** What a preview shows of a turn: its answer so far, but for what the chat already has or will never get. */
export function previewText({ parts, sent }: Pick<Turn, "parts" | "sent">): string {
  const unsent = parts.filter((part) => part.kind === "text" && !sent.some((text) => text.includes(part.text.trim())));
  return withoutSilence(wholeText(unsent).slice(-TAIL_LENGTH));
}

/**
 * Shows that a turn is running, and its text so far: as a draft in a private chat, and elsewhere as a silent message
 * that is edited and at last deleted. The answer never depends on it, and comes as a new message that notifies.
 */
export async function showTurns({ line, host, addressOf }: PreviewDeps, signal: AbortSignal): Promise<void> {
  const byThread = new Map<string, Watched>();
  const showing = new Set<Promise<void>>();
  /** The keys of the preview messages that are being edited or deleted. */
  const inUse = new Set<string>();
  let hasDrafts = true;
  let askedAt = 0;

  async function remove(key: string, target: Target): Promise<void> {
    for (;;) {
      const outcome = await line.call("deleteMessage", target, { isPreview: true }).catch((error: unknown) => error);
      if (outcome === true || isRefusal(outcome)) return host.state.set({ [`preview:${key}`]: undefined });
      if (!(outcome instanceof Delayed)) return;
      await sleep(Math.max(outcome.until.getTime() - Date.now(), 0), undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
    }
  }

  /** Deletes the preview messages that are out of use, also those that a crash or a fault has left. */
  async function sweep(): Promise<void> {
    for (const [key, target] of await host.state.list<Target>("preview:")) {
      if (inUse.has(key)) continue;
      inUse.add(key);
      inBackground(remove(key, target).finally(() => inUse.delete(key)));
    }
  }

  function previewIn(to: Address) {
    const draft_id = randomInt(1, 2 ** 31);
    const isDraft = () => hasDrafts && !isGroup(to.chat_id);
    let message_id: number | undefined;
    let shown: { text: string; at: number } | undefined;
    const key = () => `${to.chat_id}:${message_id}`;

    async function withdraw(): Promise<void> {
      const wasShowing = inUse.delete(key());
      message_id = undefined;
      if (wasShowing) await sweep();
    }

    async function put(part: Styled): Promise<void> {
      if (isDraft()) {
        // With no text, a draft reads "Thinking…".
        await line.call("sendMessageDraft", { ...to, ...part, draft_id, can_stop: true }, { isPreview: true }).catch(
          // An older Bot API server does not know the method.
          (error) => (hasDrafts = error.status !== 404),
        );
      } else if (part.text === "") {
        await withdraw();
      } else if (message_id) {
        await line.attempt("editMessageText", { chat_id: to.chat_id, message_id, ...part, ...NO_PREVIEW });
      } else {
        const sent = await line.attempt("sendMessage", { ...to, ...part, ...NO_PREVIEW, disable_notification: true });
        if (!sent) return;
        message_id = sent.message_id;
        inUse.add(key());
        await host.state.set({ [`preview:${key()}`]: { chat_id: to.chat_id, message_id } });
      }
    }

    return {
      isDue: (text: string) => text !== shown?.text || (isDraft() && performance.now() - shown.at >= RENEW_MS),

      async show(text: string): Promise<void> {
        const [at, wasDraft] = [performance.now(), isDraft()];
        await put(split(render(text)).at(-1) ?? unstyled(""));
        shown = line.isBackingOff(to.chat_id) || wasDraft !== isDraft() ? undefined : { text, at };
      },

      [Symbol.asyncDispose]: withdraw,
    };
  }

  /** Keeps one preview up to date until it is outdated. */
  async function show(chat: string, to: Address, watched: Watched): Promise<void> {
    const over = AbortSignal.any([signal, watched.outdated.signal]);
    const turns = () => [...watched.turns.values()];
    const textNow = () => turns().map(previewText).filter(Boolean).join("\n\n");
    // While a person is asked, nothing is being written, and a draft would push the question up.
    const isWorking = () => turns().some(({ awaitsPerson }) => !awaitsPerson);
    await using preview = previewIn(to);
    for (let typedAt = -Infinity; !over.aborted; checkSilence(watched)) {
      if (isWorking() && performance.now() - typedAt > TYPING_MS) {
        typedAt = performance.now();
        await line.attempt("sendChatAction", { ...to, action: "typing" });
      }
      await sleep(TICK_MS, undefined, { signal: over }).catch(() => {});
      if (!isWorking() || !line.isIdle(to.chat_id) || !preview.isDue(textNow())) continue;
      if ((await addressOf(chat)) && !over.aborted) await preview.show(textNow());
    }
  }

  function checkSilence(watched: Watched): void {
    for (const [messageId, { heardAt }] of watched.turns) {
      if (performance.now() - heardAt >= SILENCE_MS.giveUp) {
        end(watched, messageId);
      } else if (performance.now() - Math.max(heardAt, askedAt) >= SILENCE_MS.ask) {
        askedAt = performance.now();
        host.bus.publish("joined", host.name, null);
      }
    }
  }

  async function showThread(threadId: string, watched: Watched): Promise<void> {
    try {
      const chat = await host.chatOf(threadId);
      const to = chat && (await addressOf(chat));
      while (to && watched.turns.size > 0 && !signal.aborted) {
        watched.outdated = new AbortController();
        await show(chat, to, watched);
      }
    } finally {
      byThread.delete(threadId);
    }
  }

  function inBackground(work: Promise<void>): void {
    const done = work.catch((err) => host.log.warn({ err, channel: host.name }, "a preview failed"));
    showing.add(done);
    void done.then(() => showing.delete(done));
  }

  function begin(threadId: string, messageId: string): void {
    const watched = byThread.get(threadId) ?? { turns: new Map(), outdated: new AbortController() };
    if (!watched.turns.has(messageId))
      watched.turns.set(messageId, { parts: [], sent: [], awaitsPerson: false, heardAt: performance.now() });
    if (byThread.has(threadId)) return;
    byThread.set(threadId, watched);
    inBackground(showThread(threadId, watched));
  }

  function end(watched: Watched, messageId: string): void {
    watched.turns.delete(messageId);
    watched.outdated.abort();
  }

  function follow(event: Topics["turn"]): void {
    if (event.kind === "state" && event.state === "running") begin(event.threadId, event.messageId);
    const watched = byThread.get(event.threadId);
    const turn = watched?.turns.get(event.messageId);
    if (!watched || !turn) return;
    turn.heardAt = performance.now();
    turn.parts = advance(turn.parts, event);
    if (event.kind === "state" && event.state !== "running") end(watched, event.messageId);
    if (event.kind === "approval") turn.awaitsPerson = event.state === "pending";
    if (event.kind === "message") turn.sent.push(event.text);
    // A real message takes a draft away, and would leave a preview message above itself.
    if (event.kind === "message" || event.kind === "delivery") watched.outdated.abort();
  }

  const unsubscribe = host.bus.subscribe("turn", host.name, follow);
  inBackground(sweep());
  if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
  unsubscribe();
  // A preview that ends starts the deletion of its message.
  while (showing.size > 0) await Promise.all(showing);
}
