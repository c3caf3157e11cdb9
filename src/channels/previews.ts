import { randomInt } from "node:crypto";
import { RetryLater } from "../core/errors.ts";
import { advance } from "../core/live-answer.ts";
import { type Part, wholeText } from "../core/message.ts";
import type { Topics } from "../core/ports/bus.ts";
import type { Previews } from "../core/ports/channel.ts";
import { partyOf } from "../core/ports/channel.ts";
import { withoutSilence } from "../core/silence.ts";
import { pause } from "./calls.ts";
import type { OpenChannel } from "./opening.ts";

const TICK_MS = 500;
/** Only the last part shows, so a long text is not read again from its start at each tick. */
const TAIL_LENGTH = 8000;
const TYPING_MS = 4000;
const RENEW_MS = 10_000;
/** The bus may drop the news that a turn has ended. So a silent turn is asked to speak, and given up if it does not. */
const SILENCE_MS = { ask: 60_000, giveUp: 5 * 60_000 };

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

/** What a preview shows of a turn: its answer so far, but for what the chat already has or will never get. */
export function previewText({ parts, sent }: Pick<Turn, "parts" | "sent">): string {
  const unsent = parts.filter((part) => part.kind === "text" && !sent.some((text) => text.includes(part.text.trim())));
  return withoutSilence(wholeText(unsent).slice(-TAIL_LENGTH));
}

/**
 * Shows that a turn is running, and its text so far: as a draft where those work, and elsewhere as a silent message
 * that is edited and at last deleted. The answer never depends on it, and comes as a new message that notifies.
 */
export async function showTurns(opened: OpenChannel, previews: Previews, signal: AbortSignal): Promise<void> {
  const { host, calls, admission } = opened;
  const mayWriteTo = (chat: string) => admission.chatFor(chat).then(Boolean, () => false);
  const byThread = new Map<string, Watched>();
  const showing = new Set<Promise<void>>();
  /** The preview messages that are being edited or deleted, each as `PARTY:MESSAGE`. */
  const inUse = new Set<string>();
  let askedAt = 0;

  async function remove(key: string): Promise<void> {
    const party = partyOf(key);
    const act = (chat: string) => previews.remove(chat, key.slice(party.length + 1));
    do {
      const outcome = await calls.call(party, act, { isPreview: true, isUnpaced: true }).catch((error) => error);
      if (outcome instanceof RetryLater) await pause(outcome.until.getTime() - Date.now(), signal);
      else return host.state.set({ [`preview:${key}`]: undefined });
    } while (!signal.aborted);
  }

  /** Deletes the preview messages that are out of use, also those that a crash or a fault has left. */
  async function sweep(): Promise<void> {
    for (const key of (await host.state.list("preview:")).keys()) {
      if (inUse.has(key)) continue;
      inUse.add(key);
      inBackground(remove(key).finally(() => inUse.delete(key)));
    }
  }

  function previewIn(chat: string) {
    const draftId = randomInt(1, 2 ** 31);
    const isDraft = () => previews.drafts?.workIn(chat);
    let messageId: string | undefined;
    let shown: { text: string; at: number } | undefined;
    const key = () => `${partyOf(chat)}:${messageId}`;

    async function withdraw(): Promise<void> {
      const wasShowing = inUse.delete(key());
      messageId = undefined;
      if (wasShowing) await sweep();
    }

    async function put(text: string): Promise<unknown> {
      if (isDraft()) return calls.attempt(chat, async (to) => previews.drafts?.show(to, text, draftId));
      if (text === "") return withdraw();
      const posted = await calls.attempt(chat, (to) => previews.show(to, text, messageId));
      if (messageId || !posted) return;
      messageId = posted;
      inUse.add(key());
      return host.state.set({ [`preview:${key()}`]: {} });
    }

    return {
      isDue: (text: string) => text !== shown?.text || (isDraft() && performance.now() - shown.at >= RENEW_MS),

      async show(text: string): Promise<void> {
        const [at, wasDraft] = [performance.now(), isDraft()];
        await put(text);
        shown = calls.isBackingOff(chat) || wasDraft !== isDraft() ? undefined : { text, at };
      },

      [Symbol.asyncDispose]: withdraw,
    };
  }

  /** Keeps one preview up to date until it is outdated. */
  async function show(chat: string, watched: Watched): Promise<void> {
    const over = AbortSignal.any([signal, watched.outdated.signal]);
    const turns = () => [...watched.turns.values()];
    const textNow = () => turns().map(previewText).filter(Boolean).join("\n\n");
    // While a person is asked, nothing is being written, and a draft would push the question up.
    const isWorking = () => turns().some(({ awaitsPerson }) => !awaitsPerson);
    await using preview = previewIn(chat);
    for (let typedAt = -Infinity; !over.aborted; checkSilence(watched)) {
      if (previews.typing && isWorking() && performance.now() - typedAt > TYPING_MS) {
        typedAt = performance.now();
        await calls.attempt(chat, previews.typing, { isUnpaced: true });
      }
      await pause(TICK_MS, over);
      if (!isWorking() || !calls.isIdle(chat) || !preview.isDue(textNow())) continue;
      if ((await mayWriteTo(chat)) && !over.aborted) await preview.show(textNow());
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
      if (!chat || !(await mayWriteTo(chat))) return;
      while (watched.turns.size > 0 && !signal.aborted) {
        watched.outdated = new AbortController();
        await show(chat, watched);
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
