import { z } from "zod";
import { SLUG } from "../../core/agent.ts";

/** For a service whose own ids do not tell a channel from a person. */
export const CHANNEL_PREFIX = "channel-";

/** The config of a channel that hands events to an agent. */
export const EVENT_CONFIG = {
  prompt: z.string().trim().min(1).max(20_000).optional(),
  deliverTo: z.string().trim().regex(SLUG, "must be the name of a channel").optional(),
};

export const EVENT_FIELDS = {
  prompt: { kind: "paragraph", label: "Prompt", hint: "What the agent is to do with each one." },
  deliverTo: { kind: "channel", label: "Answer in", hint: "Without it, the answers stay in this channel’s web chat." },
} as const;
