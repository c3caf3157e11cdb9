import type { z } from "zod";

/** Something that a model can call over MCP. */
export interface Tool {
  name: string;
  description: string;
  input: z.ZodObject;
  /** A string is the answer as it is; anything else is sent as JSON. A `TandemError` becomes a tool error. */
  call(input: unknown, signal?: AbortSignal): Promise<unknown>;
}
