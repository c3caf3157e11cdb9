import type { TokenUsage } from "../model/gateway.ts";
import type { Price } from "../model/settings.ts";

const priced = (input: number, ...models: string[]) =>
  models.map((model) => [`claude-${model}`, { input, output: input * 5 }]);

/** List prices, as the pinned CLI counts them for the models that it offers. */
export const BUILT_IN_PRICES: Record<string, Price> = Object.fromEntries([
  ...priced(15, "opus-4", "opus-4-1"),
  ...priced(10, "fable-5"),
  ...priced(8, "fable-5-2"),
  ...priced(5, "opus-4-5", "opus-4-6", "opus-4-7", "opus-4-8", "opus-5"),
  ...priced(4, "opus-5-5", "opus-5-6"),
  ...priced(3, "sonnet-4-5", "sonnet-4-6"),
  ...priced(2, "sonnet-5", "sonnet-5-6"),
  ...priced(1, "haiku-4-5"),
  ...priced(0.1, "haiku-5-5"),
]);

/** A dated release costs what its model does. An unknown model costs the highest rates, so a budget errs on the safe side. */
export function priceOf(model: string, own: Record<string, Price>): Required<Price> {
  const table = new Map(Object.entries({ ...BUILT_IN_PRICES, ...own }));
  const listed = table.get(model) ?? table.get(model.replace(/-\d{8}$/, ""));
  if (listed) return withCacheRates(listed);
  const highest = (rate: keyof Price) => Math.max(...[...table.values()].map((price) => withCacheRates(price)[rate]));
  return {
    input: highest("input"),
    output: highest("output"),
    cacheRead: highest("cacheRead"),
    cacheWrite: highest("cacheWrite"),
  };
}

export function costOf(usage: TokenUsage, price: Required<Price>): number {
  const perMillion =
    usage.inputTokens * price.input +
    usage.outputTokens * price.output +
    usage.cacheReadTokens * price.cacheRead +
    usage.cacheWriteTokens * price.cacheWrite;
  return perMillion / 1e6;
}

function withCacheRates({ input, output, cacheRead = input * 0.1, cacheWrite = input * 1.25 }: Price): Required<Price> {
  return { input, output, cacheRead, cacheWrite };
}
