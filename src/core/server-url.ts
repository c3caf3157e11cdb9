import { z } from "zod";

/** Where a service's API is, without a closing slash. */
export const serverUrl = z
  .url({ protocol: /^https?$/, error: "must be an http or https URL" })
  .refine((url) => !/[@?#]/.test(url), "must have no password, query or fragment")
  .transform((url) => url.replace(/\/+$/, ""));
