import type { Update } from "grammy/types";
import { Refusal, Violation } from "./strictness.ts";

const lifeMs = (update: Update) => (update.callback_query ? 150_000 : 24 * 3600_000);

/** One bot's queue of updates, with the rules of `getUpdates`. */
export function createUpdates() {
  let waiting: Update[] = [];
  const madeAt = new WeakMap<Update, number>();
  let allowed: readonly string[] = [];
  let poller: PromiseWithResolvers<void> | undefined;

  const updates = {
    nextId: 1000,
    webhook: false,
    unconfirmed: () => waiting,

    push(update: Omit<Update, "update_id">): void {
      const isKnown = Object.keys(update).some((kind) => allowed.includes(kind) || kind.startsWith("future_"));
      if (allowed.length > 0 && !isKnown) return;
      const numbered = { update_id: updates.nextId++, ...update };
      madeAt.set(numbered, Date.now());
      waiting.push(numbered);
      poller?.resolve();
    },

    /** Ends the poll that is under way, as Telegram does when another begins or the token goes. */
    interrupt: (refusal: Refusal) => poller?.reject(refusal),

    async get({ offset = 0, limit = 100, timeout = 0, allowed_updates = allowed }): Promise<Update[]> {
      if (limit > 100 || timeout > 50) throw new Violation("limit or timeout is too large");
      if (updates.webhook) throw WEBHOOK;
      updates.interrupt(CONFLICT);
      allowed = allowed_updates;
      waiting = waiting.filter((one) => one.update_id >= offset && Date.now() - madeAt.get(one) < lifeMs(one));
      if (waiting.length === 0) {
        poller = Promise.withResolvers();
        using _timer = setTimeout(poller.resolve, timeout * 1000).unref();
        await poller.promise;
      }
      return waiting.slice(0, limit);
    },
  };
  return updates;
}

export const CONFLICT = new Refusal(409, "Conflict: terminated by other getUpdates request");
export const WEBHOOK = new Refusal(409, "Conflict: can't use getUpdates method while webhook is active");
