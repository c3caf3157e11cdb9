import { z } from "zod";
import type { Transport } from "../../core/ports/channel.ts";

/** A scratch channel. Its service is whoever follows `/ui/events`, so what nobody follows goes unseen there. */
export const httpUi: Transport = {
  service: "http-ui",
  label: "A scratch channel (http-ui)",
  isScratch: true,
  config: z.strictObject({}),
  fields: {},
  pace: { person: 0, group: 0, all: 0 },
  open: async (_, { name, bus }) => ({
    async send(_chat, _part, { message: { id, text, files, request } }) {
      const reply = { id, text, files: files.map((file) => file.name) };
      bus.publish(
        "ui",
        name,
        request?.relayed ? { event: "permission", data: request.relayed } : { event: "reply", data: reply },
      );
      return id;
    },
    edit: async (_chat, id, text) => bus.publish("ui", name, { event: "edit", data: { id, text } }),
  }),
};
