import { z } from "zod";
import type { Transport } from "../../core/ports/channel.ts";

/** A scratch channel. Its service is whoever follows `/ui/events`, so what nobody follows goes unseen there. */
export const httpUi: Transport = {
  config: z.strictObject({}),
  setUp: async () => ({ config: {} }),
  open: async (_, { name, bus }) => ({
    async send({ id, text, files, request }) {
      const reply = { id, text, files: files.map((file) => file.name) };
      bus.publish(
        "ui",
        name,
        request?.relayed ? { event: "permission", data: request.relayed } : { event: "reply", data: reply },
      );
      return { ids: [id] };
    },
    edit: async ({ messageId: id, text }) => bus.publish("ui", name, { event: "edit", data: { id, text } }),
  }),
};
