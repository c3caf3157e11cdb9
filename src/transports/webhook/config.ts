import { z } from "zod";
import { EVENT_CONFIG } from "../common/fields.ts";

const EventName = z.string().regex(/^[\w.:/-]{1,100}$/, "must be the name of an event, such as push or issues.opened");

export const HookConfig = z.strictObject({
  secret: z.string().trim().min(8).max(1000),
  events: z
    .preprocess(
      (given) => (typeof given === "string" ? given.split(/[\s,]+/).filter(Boolean) : given),
      z.array(EventName).max(100),
    )
    .optional(),
  ...EVENT_CONFIG,
});
export type HookConfig = z.infer<typeof HookConfig>;
