import type { Transport } from "../../core/ports/channel.ts";
import { EVENT_FIELDS } from "../common/fields.ts";
import { HookConfig } from "./config.ts";

export const webhook: Transport<HookConfig> = {
  service: "Webhook",
  label: "A webhook",
  config: HookConfig,
  fields: {
    secret: {
      kind: "secret",
      label: "Secret",
      hint: "The sender signs with it, or sends it as a bearer token.",
      isMadeUp: true,
    },
    events: {
      kind: "text",
      label: "Events",
      hint: "Only these, such as push, issues.opened. Without it, all.",
    },
    ...EVENT_FIELDS,
  },
  open: async (config, host) => (await import("./channel.ts")).openHook(config, host),
};
