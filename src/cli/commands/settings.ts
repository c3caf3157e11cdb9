import type { Command } from "commander";
import { MOST_MEMORY_MB } from "../../core/caps.ts";
import type { Usage } from "../../core/message.ts";
import { priceOf } from "../../core/prices.ts";
import type { Price, Settings } from "../../core/settings.ts";
import { dollars } from "../../core/text.ts";
import type { DiskUse } from "../../operations/disk-usage.ts";
import { path } from "../client.ts";
import { megabytes, print, printJson, printList } from "../console.ts";
import type { Context } from "../context.ts";
import { UsageError } from "../exit-codes.ts";

type Answer = { settings: Settings; builtInPrices: Record<string, Price> };
type Json = { json?: boolean };

/** Memory is capped also while its setting is unset. */
const unsetText = (name: string) =>
  name === "maxSandboxMemoryMb" ? `half the machine's, up to ${MOST_MEMORY_MB}` : "none";

export function addSettingsCommands(program: Command, context: Context): void {
  const exchange = (changes?: object) =>
    context.client.call<Answer>(changes ? "PATCH" : "GET", "/api/settings", changes);

  program
    .command("settings")
    .description("show the settings, or change one")
    .argument("[name]")
    .argument("[value]", "`none` unsets it")
    .option("--json")
    .action(async (name: string | undefined, value: string | undefined, { json }: Json) => {
      const { settings } = await exchange(name && value !== undefined ? { [name]: readValue(name, value) } : undefined);
      const shown = Object.entries(settings).filter(([key]) => (name ? key === name : json || key !== "prices"));
      if (shown.length === 0) throw new UsageError(`There is no setting "${name}". \`tandem settings\` lists them.`);
      if (json) return printJson(Object.fromEntries(shown));
      printList(
        shown,
        {},
        {
          NAME: ([key]) => key,
          VALUE: ([key, current]) => (current === null ? unsetText(key) : JSON.stringify(current)),
        },
      );
    });

  program
    .command("prices")
    .description("show the dollars per million tokens that budgets count, or set a model's")
    .argument("[model]")
    .argument("[input]", "`none` goes back to the built-in price")
    .argument("[output]")
    .option("--cache-read <dollars>", "default: a tenth of input")
    .option("--cache-write <dollars>", "default: 1.25 times input")
    .option("--cache-write-1h <dollars>", "default: twice input")
    .option("--web-search <dollars>", "for one search")
    .option("--fast-factor <number>", "multiplies the rates in fast mode")
    .option("--us-only-factor <number>", "multiplies them when inference is kept in the US")
    .option("--long-prompt-factor <number>", "multiplies them for a long prompt")
    .option("--long-prompt-tokens <count>", "a prompt is long above this")
    .option("--json")
    .action(
      async (
        model: string | undefined,
        input: string | undefined,
        output: string | undefined,
        options: Json & Partial<Record<keyof Price, string>>,
      ) => {
        const { json, ...extras } = options;
        if (!input && Object.keys(extras).length > 0) {
          throw new UsageError("A price is set as a whole. Give the model, its input and its output too.");
        }
        const given = Object.entries({ input, output, ...extras }).map(([rate, text]) => [rate, readValue(rate, text)]);
        const price = input === "none" ? null : Object.fromEntries(given);
        const { settings, builtInPrices } = await exchange(model && input ? { prices: { [model]: price } } : undefined);
        const prices = { ...builtInPrices, ...settings.prices };
        const names = Object.keys(prices).filter((name) => name === (model ?? name));
        printList(
          names.map((name) => ({ model: name, ...priceOf(name, prices) })),
          { json },
          {
            MODEL: (row) => row.model,
            INPUT: (row) => row.input,
            OUTPUT: (row) => row.output,
            "CACHE READ": (row) => rounded(row.cacheRead),
            WRITE: (row) => rounded(row.cacheWrite),
            "1H WRITE": (row) => rounded(row.cacheWrite1h),
            SEARCH: (row) => row.webSearch,
            FACTORS: factorsOf,
            "SET BY": (row) => (Object.hasOwn(settings.prices, row.model) ? "you" : "Tandem"),
          },
        );
      },
    );

  program
    .command("usage")
    .description("show tokens and cost by day and agent, or what takes the disk's space")
    .option("--days <count>", "how far back", "30")
    .option("--disk", "show what takes the disk's space instead")
    .option("--json")
    .action(async ({ days, disk, json }: Json & { days: string; disk?: boolean }) => {
      if (disk) return printDiskUsage(context, { json });
      const { usage } = await context.client.call<{ usage: (Usage & { day: string; agent: string })[] }>(
        "GET",
        path`/api/usage?days=${days}`,
      );
      printList(
        usage,
        { json },
        {
          DAY: (row) => row.day,
          AGENT: (row) => row.agent,
          "TOKENS IN": (row) => row.inputTokens,
          "TOKENS OUT": (row) => row.outputTokens,
          COST: (row) => dollars(row.costUsd),
        },
      );
    });
}

export function addHoldsCommand(program: Command, context: Context): void {
  program
    .command("holds")
    .description("show what is held, and why")
    .option("--json")
    .action(async (options: Json) => {
      const { holds } = await context.client.call<{ holds: { channel: string; messages: number; reason: string }[] }>(
        "GET",
        "/api/holds",
      );
      printList(holds, options, {
        CHANNEL: (hold) => hold.channel,
        MESSAGES: (hold) => hold.messages,
        REASON: (hold) => hold.reason,
      });
    });
}

async function printDiskUsage({ client }: Context, { json }: Json): Promise<void> {
  const { usage } = await client.call<{ usage: DiskUse[] }>("GET", "/api/usage/disk");
  printList(
    usage,
    { json },
    {
      WHAT: (use) => use.label,
      OF: (use) => use.name,
      ...(usage.some(({ node }) => node) && { NODE: (use: DiskUse) => use.node }),
      SIZE: (use) => megabytes(use.bytes),
    },
  );
  if (!json) print(`In all: ${megabytes(usage.reduce((sum, { bytes }) => sum + bytes, 0))}`);
}

/** A tenth of 3 is otherwise 0.30000000000000004. */
const rounded = (rate: number) => Number(rate.toPrecision(10));

function factorsOf({ usOnlyFactor, fastFactor, longPromptFactor, longPromptTokens }: Required<Price>): string {
  return Object.entries({ US: usOnlyFactor, fast: fastFactor, [`over ${longPromptTokens} tokens`]: longPromptFactor })
    .flatMap(([when, factor]) => (factor === 1 ? [] : `${when} ×${factor}`))
    .join(", ");
}

/** The daemon checks the value, and names the field if it is wrong. */
function readValue(name: string, text: string | undefined): unknown {
  if (text === "none" || text === "null") return null;
  return name !== "noticeChannel" && /^\$?[\d.]*\d$/.test(text ?? "") ? Number(text?.replace("$", "")) : text;
}
