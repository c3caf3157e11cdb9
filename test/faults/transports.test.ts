import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REPEAT } from "../../src/transports/common/words.ts";
import { ASK_TEST_DNS } from "../support/mail/dns.ts";
import { poll } from "../support/poll.ts";
import { SERVICES } from "../support/services.ts";
import { startTandem } from "../support/tandem.ts";

const CRASH_POINT = ["--import", join(import.meta.dirname, "../support/crash-point.ts")];
const SWEEPS = ["slack", "discord", "email", "webhook"].flatMap((kind) =>
  ["before", "after"].map((when) => [kind, when]),
);

test.each(SWEEPS)(
  "on %s, a kill %s any durable write loses nothing and doubles no message",
  async (transport, when) => {
    await using resources = new AsyncDisposableStack();
    const service = await SERVICES[transport](resources);
    await using tandem = await startTandem({ nodeArgs: [...CRASH_POINT, ...ASK_TEST_DNS], database: "sqlite" });
    // A hook has no commands. With no agent to answer it, its messages stay where they can be counted.
    const agent = service.owner && "assistant";
    await tandem.api("POST", "/api/channels", { name: "test", transport, config: { ...service.config, agent } });
    if (service.owner) await tandem.api("PUT", `/api/channels/test/access/${service.owner}`, {});
    const channel = {
      state: (key) =>
        JSON.parse(tandem.sql("select value_json from channel_state where key = ?", key)[0]?.value_json ?? "null") ??
        undefined,
      hook: (request) => fetch(`${tandem.url}/hooks/test`, request).catch(() => ({ status: 502 })),
    };
    const isIdle = async () =>
      (await service.isDrained(channel)) &&
      tandem.sql("select lane from work").every(({ lane }) => !/^(inbox|chat|send):/.test(lane));
    await poll(isIdle).toBe(true);

    const orders = join(tandem.home, "crash-point.json");
    let steps = 0;
    for (let hasDied = true; hasDied; ) {
      const shown = service.seen?.().length;
      // So many mails from one sender would be taken for a loop.
      tandem.sql("delete from channel_state where key like 'mails:%'");
      writeFileSync(orders, JSON.stringify({ steps: ++steps, before: when === "before" }));
      await service.write("/stop");
      await poll(async () => tandem.hasEnded() || isIdle()).toBe(true);
      hasDied = await tandem.api("GET", "/health").then(
        () => false,
        () => true,
      );
      rmSync(orders, { force: true });
      if (hasDied) await tandem.restart("SIGKILL");
      await poll(isIdle).toBe(true);

      expect(tandem.sql("select id from messages where direction = 'inbound'")).toHaveLength(steps);
      if (!service.seen) continue;
      const [first, ...again] = service.seen().slice(shown);
      expect(first.text).toContain("Nothing is running.");
      // Only a mail server cannot say whether it has a message. It then gets the same id, and a mark.
      expect(again).toMatchObject(again.map(() => ({ id: first.id, text: expect.stringContaining(REPEAT) })));
    }
    // The sweep ends at the first step past the last write. One that ended early would prove nothing.
    expect(steps).toBeGreaterThan(service.owner ? 8 : 4);
    expect(service.violations).toEqual([]);
  },
);
