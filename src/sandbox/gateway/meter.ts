import { z } from "zod";
import type { TokenUsage } from "../../model/gateway.ts";

const BYTES_PER_TOKEN = 4;
/** The API scales an image down to about 1,600 tokens, however many bytes it has. */
const BYTES_PER_ATTACHMENT = 1600 * BYTES_PER_TOKEN;
const ATTACHMENT = /"data":"[A-Za-z0-9+/=]+"/g;

const count = z.int().nonnegative().catch(0);
const Counts = z.object({
  input_tokens: count,
  output_tokens: count,
  cache_read_input_tokens: count,
  cache_creation_input_tokens: count,
});
const Usage = Counts.extend({ iterations: z.array(Counts).catch([]) })
  .optional()
  .catch(undefined);

/** An event of a stream, or a whole message. Compatible servers differ, so no part that is odd spoils the rest. */
const Report = z.object({
  type: z.string().catch(""),
  usage: Usage,
  message: z.object({ usage: Usage }).optional().catch(undefined),
  delta: z.record(z.string(), z.unknown()).catch({}),
  content: z.unknown().optional(),
});

/** Counts what one call to the model has used. */
export interface Meter {
  /** Takes the JSON of one event or of a whole message, and gives its `type`. */
  read(json: string): string;
  /** What the server has reported, with an estimate in place of what it has not. */
  usage(): TokenUsage;
}

export function createMeter(requestBody: Buffer): Meter {
  const reported = Counts.parse({});
  let outputIsFinal = false;
  let outputBytes = 0;

  function record({ iterations, ...counts }: NonNullable<z.output<typeof Usage>>): void {
    for (const field of Counts.keyof().options) {
      // Counts run from the start of the call. Work such as compaction shows under `iterations` alone.
      const iterated = iterations.reduce((sum, iteration) => sum + iteration[field], 0);
      reported[field] = Math.max(reported[field], counts[field], iterated);
    }
  }

  return {
    read(json) {
      const report = parseReport(json);
      if (!report) {
        outputBytes += Buffer.byteLength(json);
        return "";
      }
      const { type, usage, message, delta, content } = report;
      if (message?.usage) record(message.usage);
      if (usage) record(usage);
      if (usage?.output_tokens) outputIsFinal = true;
      // A signature holds the thinking that is billed but not shown.
      for (const output of [delta.text, delta.thinking, delta.signature, delta.partial_json, JSON.stringify(content)]) {
        if (typeof output === "string") outputBytes += Buffer.byteLength(output);
      }
      return type;
    },

    usage() {
      const input = reported.input_tokens + reported.cache_read_input_tokens + reported.cache_creation_input_tokens;
      return {
        inputTokens: input > 0 ? reported.input_tokens : estimateInput(requestBody),
        outputTokens: Math.max(reported.output_tokens, outputIsFinal ? 0 : Math.ceil(outputBytes / BYTES_PER_TOKEN)),
        cacheReadTokens: reported.cache_read_input_tokens,
        cacheWriteTokens: reported.cache_creation_input_tokens,
      };
    },
  };
}

function parseReport(json: string): z.output<typeof Report> | undefined {
  try {
    return Report.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}

function estimateInput(body: Buffer): number {
  const text = body.toString("latin1").replace(ATTACHMENT, (data) => data.slice(0, BYTES_PER_ATTACHMENT));
  return Math.ceil(text.length / BYTES_PER_TOKEN);
}
