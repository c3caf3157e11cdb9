import { z } from "zod";
import { jsonOrNothing } from "../core/parse.ts";
import {
  type Iteration,
  NO_TOKENS,
  promptTokens,
  TOKEN_KINDS,
  type TokenCounts,
  type TokenUsage,
} from "../core/ports/gateway.ts";

const BYTES_PER_TOKEN = 4;
/** The API scales an image down to about 1,600 tokens, however many bytes it has. */
const BYTES_PER_ATTACHMENT = 1600 * BYTES_PER_TOKEN;
const ATTACHMENT = /"data":"[A-Za-z0-9+/=]+"/g;

const count = z.int().nonnegative().catch(0);
const label = z.string().optional().catch(undefined);
const Counts = z.object({
  input_tokens: count,
  output_tokens: count,
  cache_read_input_tokens: count,
  cache_creation_input_tokens: count,
  cache_creation: z
    .object({ ephemeral_5m_input_tokens: count, ephemeral_1h_input_tokens: count })
    .catch({ ephemeral_5m_input_tokens: 0, ephemeral_1h_input_tokens: 0 }),
});
const Usage = Counts.extend({
  iterations: z.array(Counts.extend({ type: label, model: label })).catch([]),
  server_tool_use: z.object({ web_search_requests: count }).catch({ web_search_requests: 0 }),
  speed: label,
  inference_geo: label,
})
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

export type TokenCounter = ReturnType<typeof createTokenCounter>;

/** Counts what one call to the model has used. */
export function createTokenCounter(requestBody: Buffer) {
  const reported: TokenUsage = { ...NO_TOKENS, iterations: [], webSearches: 0, fast: false, usOnly: false };
  let outputIsFinal = false;
  let outputBytes = 0;

  function record(usage: NonNullable<z.output<typeof Usage>>): void {
    const counts = countsOf(usage);
    const iterations = usage.iterations.map(
      (one): Iteration => ({ ...countsOf(one), advisor: one.type === "advisor_message" ? one.model : undefined }),
    );
    for (const kind of TOKEN_KINDS) {
      // Counts run from the start of the call. Work such as compaction shows under `iterations` alone.
      const iterated = iterations.reduce((sum, iteration) => sum + iteration[kind], 0);
      reported[kind] = Math.max(reported[kind], counts[kind], iterated);
    }
    if (iterations.length > 0) reported.iterations = iterations;
    reported.webSearches = Math.max(reported.webSearches, usage.server_tool_use.web_search_requests);
    reported.fast ||= usage.speed === "fast";
    reported.usOnly ||= usage.inference_geo === "us";
  }

  return {
    /** Takes the JSON of one event or of a whole message, and gives its `type`. */
    read(json: string): string {
      const report = Report.safeParse(jsonOrNothing(json)).data;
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

    /** What the server has reported, with an estimate in place of what it has not. */
    usage(): TokenUsage {
      return {
        ...reported,
        inputTokens: promptTokens(reported) > 0 ? reported.inputTokens : estimateInput(requestBody),
        outputTokens: Math.max(reported.outputTokens, outputIsFinal ? 0 : Math.ceil(outputBytes / BYTES_PER_TOKEN)),
      };
    },
  };
}

function countsOf({ cache_creation, ...counts }: z.output<typeof Counts>): TokenCounts {
  const { ephemeral_5m_input_tokens, ephemeral_1h_input_tokens } = cache_creation;
  const cacheWriteTokens = counts.cache_creation_input_tokens || ephemeral_5m_input_tokens + ephemeral_1h_input_tokens;
  return {
    inputTokens: counts.input_tokens,
    outputTokens: counts.output_tokens,
    cacheReadTokens: counts.cache_read_input_tokens,
    cacheWriteTokens,
    cacheWrite1hTokens: Math.min(ephemeral_1h_input_tokens, cacheWriteTokens),
  };
}

function estimateInput(body: Buffer): number {
  const text = body.toString("latin1").replace(ATTACHMENT, (data) => data.slice(0, BYTES_PER_ATTACHMENT));
  return Math.ceil(text.length / BYTES_PER_TOKEN);
}
