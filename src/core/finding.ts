import { z } from "zod";

export const Link = z.object({ label: z.string(), url: z.string() });

/** What `tandem doctor --fix` can offer to do about a finding. */
const Remedy = z.discriminatedUnion("kind", [
  /** `url` is the credential's server, unless that is the default one. */
  z.object({ kind: z.literal("login"), name: z.string(), url: z.string().optional() }),
  z.object({ kind: z.literal("restore"), file: z.string(), createdAt: z.string() }),
  z.object({ kind: z.enum(["start-service", "restart-service"]) }),
]);

export const Finding = z.object({
  /** What was checked, such as `sandbox` or `credential`. */
  check: z.string(),
  status: z.enum(["ok", "warn", "fail"]),
  detail: z.string(),
  /** What to do about a `warn` or a `fail`. */
  fix: z.string().optional(),
  link: Link.optional(),
  remedy: Remedy.optional(),
});

/** One line of `tandem doctor`. */
export type Finding = z.infer<typeof Finding>;
