import { expect } from "vitest";

import { startChannel } from "./channel-rig.ts";
import { poll } from "./poll.ts";

/** The channel rig on a fake service, with these ids let in. Nothing may break the service's rules or notify anyone. */
export async function startOn(transport, startService, allowed, isDrained) {
  await using owned = new AsyncDisposableStack();
  const service = owned.use(await startService());
  owned.defer(() => expect([...service.violations, ...service.pings]).toEqual([]));
  const rig = owned.use(await startChannel({ transport, config: service.config() }));
  for (const id of allowed) await rig.allow(id);

  /** Waits until all has been taken, and gives the accepted messages. */
  async function taken() {
    await poll(() => isDrained(service, rig)).toBe(true);
    await rig.settled();
    return [...rig.accepted.values()];
  }
  await taken();
  const resources = owned.move();
  return { service, rig, taken, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

/** The texts of accepted messages, by their chats. */
export const byChat = (messages) =>
  Object.fromEntries(
    Map.groupBy(messages, ({ chat }) => chat.id)
      .entries()
      .map(([chat, its]) => [chat, its.map(({ text }) => text)]),
  );
