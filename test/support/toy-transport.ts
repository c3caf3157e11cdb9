import { z } from "zod";
import { TandemError } from "../../src/core/errors.ts";

/**
 * A service in memory, which holds each message until it is acknowledged, and the least transport for it. That takes
 * requests if `isHook`, and polls otherwise. `changes` gives methods in place of the channel's own.
 */
export function createToy({ isHook = false, changes = () => ({}) } = {}) {
  const service = { waiting: [], sent: [] };
  const kept = (messages) => messages.map((item) => ({ chat: item.from, item }));

  async function receive({ headers, body }) {
    if (headers.get("x-toy-key") !== "a key") throw new TandemError("unauthorized", "That is not the key.");
    return { items: kept([JSON.parse(body)]) };
  }

  async function listen(inbox) {
    const messages = [...service.waiting];
    if (messages.length > 0) await inbox.keep(kept(messages));
    service.waiting.splice(0, messages.length);
  }

  const channel = {
    ...(isHook ? { receive } : { listen }),
    read: async ([{ id, from, text }]) => ({ sourceId: id, from: { id: from, name: from }, text }),
    send: async (chat, text, { message }) => String(service.sent.push({ chat, text, message })),
  };
  const transport = {
    service: "Toy",
    label: "A toy",
    config: z.strictObject({ key: z.string(), otherKey: z.string() }),
    fields: {
      key: { kind: "secret", label: "Key", hint: "" },
      otherKey: { kind: "secret", label: "Other key", hint: "" },
    },
    pace: { person: 0, group: 0, all: 0 },
    open: async () => ({ ...channel, ...changes({ ...service, kept, channel }) }),
  };
  return { ...service, transport, config: { key: "a key", otherKey: "another key" } };
}
