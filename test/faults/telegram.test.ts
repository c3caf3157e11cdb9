import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FRONT, startCluster } from "../support/cluster.ts";
import { poll } from "../support/poll.ts";
import { SOAK } from "../support/soak.ts";
import { startTandem } from "../support/tandem.ts";
import { addBot, forwarded, shows } from "../support/telegram/rig.ts";
import { startTelegram } from "../support/telegram/server.ts";

const CRASH_POINT = ["--import", join(import.meta.dirname, "../support/crash-point.ts")];
const REPEAT = "\n\n(Sent again after an interruption. You may already have it.)";
const [FIRST, SECOND] = ["a", "b"].map((letter) => letter.repeat(2100));

/** What a person sends, and the parts of the answer. */
const EXCHANGES = {
  "a command": { write: ({ owner }) => owner.write("/stop"), parts: ["Nothing is running."] },
  "a turn with a long answer": { write: ({ owner }) => owner.write(`SAY ${FIRST} ${SECOND}`), parts: [FIRST, SECOND] },
  "an album": {
    write({ bot, owner }, round) {
      for (const caption of ["SAY seen", undefined])
        owner.write({ caption, media_group_id: `${round}`, document: bot.file("x") });
    },
    parts: ["seen"],
  },
  "a paste with a forward": {
    write({ owner }) {
      owner.paste(`SAY seen\n${"word ".repeat(1000)}`);
      owner.write(forwarded("news"));
    },
    parts: ["seen"],
  },
};

/** Each part arrived, in order, and whatever came twice says so. */
function expectParts(texts, parts) {
  const bare = texts.map((text) => text.replace(REPEAT, ""));
  expect([...new Set(bare)]).toEqual(parts);
  expect(texts.filter((text, at) => bare.indexOf(bare[at]) < at && !text.endsWith(REPEAT))).toEqual([]);
}

/** The suite kills at every fifth write, and the soak at each. */
const STRIDE = SOAK ? 1 : 5;
const SWEEPS = SOAK
  ? Object.keys(EXCHANGES).flatMap((what) => ["before", "after"].map((when) => [when, what]))
  : [["before", "a command"]];

test.each(SWEEPS)("a kill %s a durable write of %s loses nothing and doubles no message", async (when, what) => {
  using telegram = await startTelegram();
  await using tandem = await startTandem({ nodeArgs: CRASH_POINT, database: "sqlite" });
  const channel = await addBot({ tandem, telegram });
  const { bot, owner, name } = channel;
  const { write, parts } = EXCHANGES[what];
  const orders = join(tandem.home, "crash-point.json");
  const isIdle = () =>
    bot.updates.unconfirmed().length === 0 &&
    tandem.sql("select lane from work").every(({ lane }) => !/^(inbox|turn|chat|send):/.test(lane));
  await poll(() => bot.callsOf("getUpdates")).not.toEqual([]);

  let [rounds, steps] = [0, 0];
  for (let hasDied = true; hasDied; ) {
    const shown = owner.texts().length;
    steps = 1 + rounds++ * STRIDE;
    writeFileSync(orders, JSON.stringify({ steps, before: when === "before" }));
    write(channel, steps);
    await poll(() => tandem.hasEnded() || isIdle()).toBe(true);
    hasDied = await tandem.api("GET", "/health").then(
      () => false,
      () => true,
    );
    rmSync(orders, { force: true });
    if (hasDied) {
      const polls = bot.callsOf("getUpdates").length;
      await tandem.restart("SIGKILL");
      await poll(() => bot.callsOf("getUpdates").length > polls && isIdle()).toBe(true);
    }
    expectParts(owner.texts().slice(shown), parts);
    // One message in and one out for each round, so no update began a second turn.
    expect(tandem.sql("select id from messages where channel = ?", name)).toHaveLength(2 * rounds);
  }
  // The sweep ends at the first step past the last write. One that ended early would prove nothing.
  expect(steps).toBeGreaterThan(8);
  if (what === "an album") expect(tandem.sql("select id from files")).toHaveLength(2 * rounds);
  // Each start allows itself a new burst, so starts in quick succession may be told to wait.
  expect(telegram.violations.filter((violation) => !violation.startsWith("Too Many Requests"))).toEqual([]);
});

test("a kill while Telegram takes the second part of an answer repeats that part alone, and runs no turn again", async () => {
  using telegram = await startTelegram();
  await using tandem = await startTandem();
  const { bot, owner } = await addBot({ tandem, telegram });
  bot.intercept = async ({ method, args }) =>
    method === "sendMessage" && args.text === SECOND && tandem.stop("SIGKILL");
  owner.write(`SAY ${FIRST} ${SECOND}`);
  await shows(owner, FIRST, SECOND);
  await tandem.start();
  await shows(owner, FIRST, SECOND, SECOND + REPEAT);
  expect(tandem.model.calls).toHaveLength(1);
});

test("in a cluster one node polls a bot, and the other takes over", async () => {
  using telegram = await startTelegram();
  await using cluster = await startCluster({ a: FRONT, b: FRONT });
  const { bot, owner, status } = await addBot({ tandem: cluster.a, telegram });
  const answers = [];
  const exchange = () => {
    owner.write("/stop");
    answers.push(expect.stringContaining("Nothing is running."));
    return shows(owner, ...answers);
  };
  await exchange();
  expect([await status(), bot.callsOf("deleteWebhook").length]).toEqual([expect.stringMatching(/^ok: .*$/), 1]);
  await cluster.a.idle();
  // Whichever of them polls is stopped once. A killed node is missed only after its heartbeat has run out.
  const signal = SOAK ? "SIGKILL" : "SIGTERM";
  await cluster.a.restart(signal);
  await cluster.b.stop(signal);
  await exchange();
  expect(bot.callsOf("deleteWebhook").length).toBeGreaterThan(1);
});
