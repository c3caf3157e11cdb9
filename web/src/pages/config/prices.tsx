import { useState } from "react";
import type { Price } from "../../../../src/core/settings.ts";
import { api } from "../../api/client.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { FormDialog, VERBATIM } from "../../ui/form.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Loaded } from "../../ui/status.tsx";
import { AMOUNT, SETTINGS, useSettings } from "./settings.tsx";

const RATES: Record<keyof Price, { label: string; unit: "$" | "×" | ""; placeholder?: string }> = {
  input: { label: "Input", unit: "$" },
  output: { label: "Output", unit: "$" },
  cacheRead: { label: "Cache reads", unit: "$", placeholder: "A tenth of input" },
  cacheWrite: { label: "Cache writes", unit: "$", placeholder: "1¼ times input" },
  cacheWrite1h: { label: "One-hour cache writes", unit: "$", placeholder: "Twice input" },
  webSearch: { label: "One web search", unit: "$", placeholder: "As built in" },
  fastFactor: { label: "Fast mode factor", unit: "×", placeholder: "As built in" },
  usOnlyFactor: { label: "US-only factor", unit: "×", placeholder: "As built in" },
  longPromptFactor: { label: "Long prompt factor", unit: "×", placeholder: "As built in" },
  longPromptTokens: { label: "Tokens that make a prompt long", unit: "", placeholder: "As built in" },
};
const RATE_NAMES = Object.keys(RATES) as (keyof Price)[];

const store = (model: string, price: Price | null) => api("PATCH", SETTINGS, { body: { prices: { [model]: price } } });

export function Prices() {
  const [editing, setEditing] = useState<{ model: string; price?: Price }>();

  const item = ([model, price]: [string, Price], isOwn: boolean) => (
    <Item
      key={model}
      title={model}
      actions={
        <>
          <Button small aria-label={`Change the price of ${model}`} onClick={() => setEditing({ model, price })}>
            Change
          </Button>
          {isOwn && (
            <ConfirmButton
              small
              aria-label={`Remove the price of ${model}`}
              title={`Remove your price for ${model}?`}
              detail="The built-in price applies again, or the highest if there is none."
              confirm="Remove"
              action={() => store(model, null)}
            >
              Remove
            </ConfirmButton>
          )}
        </>
      }
    >
      <p className="soft small">
        {RATE_NAMES.flatMap((rate) =>
          price[rate] === undefined ? [] : `${RATES[rate].label} ${RATES[rate].unit}${price[rate]}`,
        ).join(" · ")}
      </p>
    </Item>
  );

  return (
    <Card title="Prices" actions={<Button onClick={() => setEditing({ model: "" })}>Add a price</Button>}>
      <p className="soft">
        Spend is counted in dollars for each million tokens, which a factor multiplies. A model that has no price counts
        at the highest.
      </p>
      <Loaded query={useSettings()}>
        {({ settings: { prices }, builtInPrices }) => (
          <>
            <Items>{Object.entries(prices).map((entry) => item(entry, true))}</Items>
            <details className="fold">
              <summary>Built-in prices</summary>
              <Items>
                {Object.entries(builtInPrices)
                  .filter(([model]) => !Object.hasOwn(prices, model))
                  .map((entry) => item(entry, false))}
              </Items>
            </details>
          </>
        )}
      </Loaded>
      {editing && <PriceDialog {...editing} onClose={() => setEditing(undefined)} />}
    </Card>
  );
}

function PriceDialog({ model, price, onClose }: { model: string; price?: Price; onClose(): void }) {
  const { values, bind } = useChanges<{ model: string } & Partial<Record<keyof Price, number | string>>>({
    model,
    ...price,
  });
  const given = RATE_NAMES.flatMap((rate) => ((values[rate] ?? "") === "" ? [] : [[rate, Number(values[rate])]]));
  return (
    <FormDialog
      title={model ? `Price of ${model}` : "Add a price"}
      submit="Save"
      action={() => store(values.model.trim(), Object.fromEntries(given))}
      onClose={onClose}
    >
      {!model && (
        <Field label="Model" hint="Its full name, as the server reports it.">
          <input required {...VERBATIM} {...bind("model")} />
        </Field>
      )}
      <div className="columns">
        {RATE_NAMES.map((rate) => (
          <Field key={rate} label={RATES[rate].label}>
            <input
              {...AMOUNT}
              min={RATES[rate].unit === "×" ? 1 : 0}
              required={!RATES[rate].placeholder}
              placeholder={RATES[rate].placeholder}
              {...bind(rate)}
            />
          </Field>
        ))}
      </div>
    </FormDialog>
  );
}
