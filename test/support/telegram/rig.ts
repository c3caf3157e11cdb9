import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { poll } from "../poll.ts";
import { CONCURRENT_TESTS } from "../shared-tandem.ts";
import { startTandem } from "../tandem.ts";
import { person } from "./bot.ts";
import { startTelegram } from "./server.ts";

export const OWNER = person(111, "Owner");
export const FRIEND = person(222, "Friend");
export const STRANGER = person(333, "Stranger");

/** Gives `tandem` a channel with a new bot of `telegram`. The owner is paired, unless `allow` says otherwise. */
export async function addBot({ tandem, telegram }, { allow = [OWNER.id], ...config } = {}) {
  const bot = telegram.addBot();
  const name = `bot${bot.me.id % 1000}`;
  const route = `/api/channels/${name}`;
  const save = (changes) =>
    tandem.request("POST", "/api/channels", {
      name,
      transport: "telegram",
      config: { token: bot.token, apiRoot: telegram.url, agent: "assistant", ...config, ...changes },
    });
  expect(await save()).toMatchObject({ status: 200 });
  for (const id of allow) await tandem.api("PUT", `${route}/access/${id}`, {});
  return {
    ...{ bot, name, route, save, owner: bot.privately(OWNER) },
    /** The channel's status as one text. */
    status: async () =>
      (await tandem.api("GET", `${route}/status`)).findings
        .map(({ status, detail, fix = "" }) => `${status}: ${detail} ${fix}`)
        .join("\n"),
    inbound: async () => (await tandem.messages(name)).filter(({ direction }) => direction === "inbound"),
    /** Waits until the bot has confirmed all updates, and has nothing left to take or to send. */
    async settled() {
      const open = "select lane from work where lane like ? or lane like ?";
      await poll(() => bot.updates.unconfirmed()).toEqual([]);
      await poll(() => tandem.sql(open, `inbox:${name}:%`, `chat:${name}:%`)).toEqual([]);
    },
  };
}

/** One daemon and one fake Telegram for all of a file's tests. None may break Telegram's rules or show a token. */
export function shareTelegram(options) {
  const rig = { tandem: undefined, telegram: undefined, addBot: (config) => addBot(rig, config) };
  beforeAll(async () => {
    rig.telegram = await startTelegram();
    // With too few places for the tests that run at once, a chat would be told that it waits.
    rig.tandem = await startTandem({ ...options, env: { ...CONCURRENT_TESTS, ...options?.env } });
    // The first account that is let in is the owner's, so that is settled before the tests run side by side.
    await rig.tandem.api("DELETE", (await rig.addBot()).route);
  });
  afterEach(() => {
    expect(rig.telegram.violations.splice(0)).toEqual([]);
    expect(rig.tandem.output()).not.toMatch(/7000\d{3}:[\w-]{35}/);
  });
  afterAll(async () => {
    await rig.tandem?.[Symbol.asyncDispose]();
    rig.telegram?.[Symbol.dispose]();
  });
  return rig;
}

/** The fields of a message that someone else wrote first, in September 2020. */
export const forwarded = (text?: string) => ({
  text,
  forward_origin: { type: "hidden_user", sender_user_name: "Someone", date: 1_600_000_000 },
});

/** Waits until a chat shows exactly these texts. */
export const shows = (chat, ...texts) => poll(chat.texts).toEqual(texts);

/** Waits for the bot's message that matches, and gives it. */
export async function arrival(chat, pattern) {
  const find = () => chat.messages().findLast(({ text }) => pattern.test(text));
  await poll(find).toBeDefined();
  return find();
}
