import type { Command } from "commander";
import { TandemError } from "../../model/errors.ts";
import type { Usage } from "../../model/message.ts";
import type { Price, Settings } from "../../model/settings.ts";
import { dollars } from "../../model/text.ts";
import { path } from "../client.ts";
import type { Context } from "../context.ts";
import { print, printList } from "../terminal.ts";

type Answer = { settings: Settings; builtInPrices: Record<string, Price> };
type Json = { json?: boolean };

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
      if (shown.length === 0)
        throw new TandemError("invalid_request", `There is no setting "${name}". \`tandem settings\` lists them.`);
      if (json) return print(JSON.stringify(Object.fromEntries(shown), null, 2));
      printList(
        shown,
        {},
        { NAME: ([key]) => key, VALUE: ([, current]) => (current === null ? "none" : JSON.stringify(current)) },
      );
    });

  program
    .command("prices")
    .description("show the dollars per million tokens that budgets count, or set a model's")
    .argument("[model]")
    .argument("[input]", "`none` goes back to the built-in price")
    .argument("[output]")
    .option("--json")
    .action(async (model: string | undefined, input: string | undefined, output: string | undefined, options: Json) => {
      const price = input === "none" ? null : { input: readValue("input", input), output: readValue("output", output) };
      const { settings, builtInPrices } = await exchange(model && input ? { prices: { [model]: price } } : undefined);
      const all = Object.entries({ ...builtInPrices, ...settings.prices }).map(([name, rates]) => ({
        model: name,
        ...rates,
      }));
      printList(
        all.filter((row) => row.model === (model ?? row.model)),
        options,
        {
          MODEL: (row) => row.model,
          INPUT: (row) => row.input,
          OUTPUT: (row) => row.output,
          "SET BY": (row) => (Object.hasOwn(settings.prices, row.model) ? "you" : "Tandem"),
        },
      );
    });

  program
    .command("usage")
    .description("show tokens and cost by day and agent")
    .option("--days <count>", "how far back", "30")
    .option("--json")
    .action(async ({ days, json }: Json & { days: string }) => {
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

/** The daemon checks the value, and names the field if it is wrong. */
function readValue(name: string, text: string | undefined): unknown {
  if (text === "none" || text === "null") return null;
  return name !== "noticeChannel" && /^\$?[\d.]*\d$/.test(text ?? "") ? Number(text?.replace("$", "")) : text;
}
