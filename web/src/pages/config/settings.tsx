import type { Price, Settings } from "../../../../src/model/settings.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useChanges } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { EditForm, Select } from "../../ui/form.tsx";
import { Card } from "../../ui/page.tsx";
import { Loaded } from "../../ui/status.tsx";
import { useChannelNames } from "../agents/queries.ts";

export const SETTINGS = "/api/settings";
export const useSettings = () => useApi<{ settings: Settings; builtInPrices: Record<string, Price> }>(SETTINGS);

export const AMOUNT = { type: "number", inputMode: "decimal", min: 0, step: "any" } as const;

type Key = Exclude<keyof Settings, "prices">;

/** Times are stored in seconds and shown in minutes. */
const unitOf = (key: string) => (key.endsWith("Seconds") ? 60 : 1);

export function Limits() {
  return (
    <Card title="Budgets and limits">
      <Loaded query={useSettings()}>{({ settings }) => <LimitsForm settings={settings} />}</Loaded>
    </Card>
  );
}

function LimitsForm({ settings: { prices: _, ...settings } }: { settings: Settings }) {
  const shown = Object.entries(settings).map(([key, value]) => [
    key,
    typeof value === "number" ? String(value / unitOf(key)) : (value ?? ""),
  ]);
  const { changes, bind, isChanged, reset } = useChanges<Record<Key, string>>(Object.fromEntries(shown));

  function save() {
    const stated = Object.entries(changes).map(([key, text]) => [
      key,
      text === "" || key === "noticeChannel" ? text || null : Number(text) * unitOf(key),
    ]);
    return api("PATCH", SETTINGS, Object.fromEntries(stated));
  }

  return (
    <EditForm isChanged={isChanged} reset={reset} action={save}>
      <div className="columns">
        <Field label="Daily budget in dollars" hint="For all agents together. Past it, messages wait until midnight.">
          <input {...AMOUNT} placeholder="No limit" {...bind("dailyBudgetUsd")} />
        </Field>
        <Field label="Where notices go" hint="For holds, failures and approvals of work that began in no chat.">
          <Select options={useChannelNames()} none="The work’s own channel" {...bind("noticeChannel")} />
        </Field>
      </div>
      <div className="columns">
        <Field label="Minutes for one turn" hint="A turn that takes longer is ended.">
          <input {...AMOUNT} required {...bind("turnTimeoutSeconds")} />
        </Field>
        <Field label="Minutes to wait for your approval" hint="No answer counts as a no.">
          <input {...AMOUNT} required {...bind("approvalTimeoutSeconds")} />
        </Field>
      </div>
      <h3>What one message may set off among agents</h3>
      <div className="columns">
        <Field label="Hand-overs in a row">
          <input {...AMOUNT} step={1} required {...bind("maxChainHops")} />
        </Field>
        <Field label="Turns in all">
          <input {...AMOUNT} step={1} required {...bind("maxChainTurns")} />
        </Field>
        <Field label="Dollars in all">
          <input {...AMOUNT} required {...bind("maxChainUsd")} />
        </Field>
      </div>
    </EditForm>
  );
}
