import {
  type Iteration,
  type ModelCall,
  NO_TOKENS,
  promptTokens,
  TOKEN_KINDS,
  type TokenUsage,
} from "./ports/gateway.ts";
import type { Price } from "./settings.ts";

export type Prices = Record<string, Price>;

const priced = (price: Omit<Price, "output">, ...models: string[]) =>
  models.map((model) => [`claude-${model}`, { ...price, output: price.input * 5 }]);

/** List prices, as the pinned CLI counts them. */
export const BUILT_IN_PRICES: Prices = Object.fromEntries([
  ...priced({ input: 10 }, "fable-5", "mythos-5"),
  ...priced({ input: 10, cacheRead: 0.25 }, "fable-5-1", "mythos-5-1"),
  ...priced({ input: 8, cacheRead: 0.2, fastFactor: 2 }, "fable-5-2", "mythos-5-2"),
  ...priced({ input: 15 }, "opus-4", "opus-4-1"),
  ...priced({ input: 5 }, "opus-4-5"),
  ...priced({ input: 5, fastFactor: 6 }, "opus-4-6", "opus-4-7"),
  ...priced({ input: 5, fastFactor: 2 }, "opus-4-8", "opus-5"),
  ...priced({ input: 4, cacheRead: 0.2, fastFactor: 2 }, "opus-5-5", "opus-5-6"),
  ...priced({ input: 3 }, "3-5-sonnet", "3-7-sonnet", "sonnet-4", "sonnet-4-5", "sonnet-4-6"),
  ...priced({ input: 2 }, "sonnet-5"),
  ...priced({ input: 2, cacheRead: 0.1 }, "sonnet-5-5", "sonnet-5-6"),
  ...priced({ input: 0.8 }, "3-5-haiku"),
  ...priced({ input: 1 }, "haiku-4-5"),
  ...priced({ input: 0.1, longPromptFactor: 5, longPromptTokens: 100_000 }, "haiku-5-5"),
]);

/** The families that the CLI chooses from when an agent names no model. */
export const DEFAULT_MODEL = { "api-key": "opus", "oauth-token": "sonnet" };

/** The model that the pinned CLI calls for each family's name. */
export const LATEST_MODELS = new Map([
  ["opus", "claude-opus-5-6"],
  ["sonnet", "claude-sonnet-5-6"],
  ["haiku", "claude-haiku-5-5"],
]);

const RATES = ["input", "output", "cacheRead", "cacheWrite", "cacheWrite1h"] as const;

const USUAL_SURCHARGES = {
  webSearch: 0.01,
  fastFactor: 1,
  usOnlyFactor: 1.1,
  longPromptFactor: 1,
  longPromptTokens: 200_000,
};

/**
 * A model's price, with the owner's `own` going first. Where that leaves something out, cache rates follow its input
 * rate, and the search fee and the factors stay as built in. A dated release costs what its model does.
 */
export function priceOf(model: string, own: Prices): Required<Price> {
  return knownPrice(model, own) ?? highestPrice(own);
}

export const hasPrice = (model: string, own: Prices) => Boolean(knownPrice(LATEST_MODELS.get(model) ?? model, own));

/** Whether no token of `model` costs more than one of `other`. Without a price for both, that cannot be said. */
export function costsNoMore(model: string, other: string, own: Prices): boolean {
  const [price, bound] = [model, other].map((name) => knownPrice(LATEST_MODELS.get(name) ?? name, own));
  if (!price || !bound) return false;
  const lengths = [0, price.longPromptTokens + 1, bound.longPromptTokens + 1];
  const factor = (of: Required<Price>, length: number) => (length > of.longPromptTokens ? of.longPromptFactor : 1);
  return RATES.every((rate) =>
    lengths.every((length) => price[rate] * factor(price, length) <= bound[rate] * factor(bound, length)),
  );
}

function knownPrice(model: string, own: Prices): Required<Price> | undefined {
  const undated = model.replace(/-(\d{8}|latest|0)$/, "");
  const lookUp = (prices: Prices) =>
    [model, undated].filter((name) => Object.hasOwn(prices, name)).map((name) => prices[name])[0];
  const builtIn = lookUp(BUILT_IN_PRICES);
  const price = lookUp(own) ?? builtIn;
  if (!price) return undefined;
  const { input, cacheRead = input / 10, cacheWrite = input * 1.25, cacheWrite1h = input * 2 } = price;
  return { ...USUAL_SURCHARGES, ...builtIn, ...price, cacheRead, cacheWrite, cacheWrite1h };
}

/** An unknown model costs the highest of each rate, so that a budget errs on the safe side. */
function highestPrice(own: Prices): Required<Price> {
  const prices = Object.keys({ ...BUILT_IN_PRICES, ...own }).map((model) => priceOf(model, own));
  const highest = (field: keyof Price) => Math.max(...prices.map((price) => price[field]));
  const highestRate = (rate: keyof Price) => Math.max(...prices.map((price) => price[rate] * price.longPromptFactor));
  return {
    ...USUAL_SURCHARGES,
    input: highestRate("input"),
    output: highestRate("output"),
    cacheRead: highestRate("cacheRead"),
    cacheWrite: highestRate("cacheWrite"),
    cacheWrite1h: highestRate("cacheWrite1h"),
    webSearch: highest("webSearch"),
    fastFactor: highest("fastFactor"),
    usOnlyFactor: highest("usOnlyFactor"),
  };
}

/** What a call to `model` has cost, in dollars. */
export function costOf(model: string, usage: TokenUsage, own: Prices): number {
  // Each iteration has its own prompt, which is long or not, and its own model.
  const costs = [...usage.iterations, outsideIterations(usage)].map((tokens) => {
    const price = priceOf(tokens.advisor ?? model, own);
    const perMillion =
      tokens.inputTokens * price.input +
      tokens.outputTokens * price.output +
      tokens.cacheReadTokens * price.cacheRead +
      (tokens.cacheWriteTokens - tokens.cacheWrite1hTokens) * price.cacheWrite +
      tokens.cacheWrite1hTokens * price.cacheWrite1h;
    const factor =
      (promptTokens(tokens) > price.longPromptTokens ? price.longPromptFactor : 1) *
      (usage.fast && !tokens.advisor ? price.fastFactor : 1) *
      (usage.usOnly ? price.usOnlyFactor : 1);
    return (perMillion * factor) / 1e6;
  });
  return costs.reduce((sum, cost) => sum + cost, usage.webSearches * priceOf(model, own).webSearch);
}

/** The tokens that no iteration accounts for, which in most calls is all of them. */
function outsideIterations(usage: TokenUsage): Iteration {
  const rest = { ...NO_TOKENS };
  for (const kind of TOKEN_KINDS) rest[kind] = usage.iterations.reduce((left, one) => left - one[kind], usage[kind]);
  return rest;
}

/**
 * The most that a call can cost, with a token for each byte of the request. What the server adds by itself, such as
 * search results or an advisor's work, cannot be known beforehand.
 */
export function highestCostOf(call: ModelCall, own: Prices): number {
  const { model, requestBytes, maxTokens, maxWebSearches, fast, cachesForAnHour } = call;
  // An account can keep inference in the US without the request saying so.
  const rest = { outputTokens: maxTokens, iterations: [], webSearches: maxWebSearches, fast, usOnly: true };
  // The owner's prices can make any kind of prompt token the dearest.
  const prompts = [
    { inputTokens: requestBytes },
    { cacheReadTokens: requestBytes },
    { cacheWriteTokens: requestBytes },
    { cacheWriteTokens: requestBytes, cacheWrite1hTokens: cachesForAnHour ? requestBytes : 0 },
  ];
  return Math.max(...prompts.map((prompt) => costOf(model, { ...NO_TOKENS, ...prompt, ...rest }, own)));
}
