import { z } from "zod";

export const Link = z.object({ label: z.string(), url: z.string() });

export const Finding = z.object({
  /** What was checked, such as `sandbox` or `credential`. */
  check: z.string(),
  status: z.enum(["ok", "warn", "fail"]),
  detail: z.string(),
  /** What to do about a `warn` or a `fail`. */
  fix: z.string().optional(),
  link: Link.optional(),
});

/** One line of `tandem doctor`. */
export type Finding = z.infer<typeof Finding>;
