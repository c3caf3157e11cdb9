import type { Settings } from "../../../../src/core/settings.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { useChanges } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { EditForm, Select } from "../../ui/form.tsx";
import { Card } from "../../ui/page.tsx";
import { Loaded } from "../../ui/status.tsx";
import { useChannelNames } from "../agents/queries.ts";

export const SETTINGS = "/api/settings";
export const useSettings = () => useApi(SETTINGS);

export const AMOUNT = { type: "number", inputMode: "decimal", min: 0, step: "any" } as const;

type Key = Exclude<keyof Settings, "prices">;

/** Times are stored in seconds and shown in minutes. */
const unitOf = (key: string) => (key.endsWith("Seconds") ? 60 : 1);

const LABELS: Record<Key, string> = {
  dailyBudgetUsd: "Daily budget in dollars",
  noticeChannel: "Where notices go",
  turnTimeoutSeconds: "Minutes for one turn",
  approvalTimeoutSeconds: "Minutes to wait for your approval",
  maxChainHops: "Hand-overs in a row",
  maxChainTurns: "Turns in all",
  maxChainUsd: "Dollars in all",
  maxSandboxMemoryMb: "Memory in MB",
  maxSandboxProcesses: "Processes and threads",
  maxPrivateDiskMb: "Private files in MB",
  maxTurnNoteWrites: "Writes to notes in one turn",
  maxTurnNoteMb: "MB written to notes in one turn",
  keepEventsDays: "Days to keep timelines",
  keepSessionsDays: "Days to keep a silent thread’s session",
  keepVersionsDays: "Days to keep notes’ versions and the trash",
  keepBackups: "Daily backups to keep",
};

/** A refusal names a setting and its bounds as they are stored. This gives them as the form shows them. */
function throwAsShown(error: Error): never {
  const [, key = "", rule = ""] = /^"(\w+)"(.*)/.exec(error.message) ?? [];
  if (Object.hasOwn(LABELS, key)) {
    error.message = `“${LABELS[key as Key]}”${rule.replace(/(?<= )\d+\b/g, (bound) => String(Number(bound) / unitOf(key)))}`;
  }
  throw error;
}

export function Limits() {
  return (
    <Card anchor="limits" title="Budgets and limits">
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
    return api("PATCH", SETTINGS, { body: Object.fromEntries(stated) }).catch(throwAsShown);
  }

  return (
    <EditForm isChanged={isChanged} reset={reset} action={save}>
      <div className="columns">
        <Field label={LABELS.dailyBudgetUsd} hint="For all agents together. Past it, messages wait until midnight.">
          <input {...AMOUNT} placeholder="No limit" {...bind("dailyBudgetUsd")} />
        </Field>
        <Field label={LABELS.noticeChannel} hint="For holds, failures and approvals of work that began in no chat.">
          <Select options={useChannelNames()} none="The work’s own channel" {...bind("noticeChannel")} />
        </Field>
      </div>
      <div className="columns">
        <Field label={LABELS.turnTimeoutSeconds} hint="A turn that takes longer is ended.">
          <input {...AMOUNT} required {...bind("turnTimeoutSeconds")} />
        </Field>
        <Field label={LABELS.approvalTimeoutSeconds} hint="No answer counts as a no.">
          <input {...AMOUNT} required {...bind("approvalTimeoutSeconds")} />
        </Field>
      </div>
      <h3>What one message may set off among agents</h3>
      <div className="columns">
        <Field label={LABELS.maxChainHops}>
          <input {...AMOUNT} step={1} required {...bind("maxChainHops")} />
        </Field>
        <Field label={LABELS.maxChainTurns}>
          <input {...AMOUNT} step={1} required {...bind("maxChainTurns")} />
        </Field>
        <Field label={LABELS.maxChainUsd}>
          <input {...AMOUNT} required {...bind("maxChainUsd")} />
        </Field>
      </div>
      <h3>What one agent may take. Past a cap, its turn ends.</h3>
      <div className="columns">
        <Field label={LABELS.maxSandboxMemoryMb} hint="For one thread’s sandbox. Unless set, 8192 at most.">
          <input {...AMOUNT} step={1} placeholder="Half the machine’s" {...bind("maxSandboxMemoryMb")} />
        </Field>
        <Field label={LABELS.maxSandboxProcesses} hint="For one thread’s sandbox.">
          <input {...AMOUNT} step={1} required {...bind("maxSandboxProcesses")} />
        </Field>
        <Field label={LABELS.maxPrivateDiskMb} hint="Its home, its workspace and the thread’s checkout.">
          <input {...AMOUNT} step={1} required {...bind("maxPrivateDiskMb")} />
        </Field>
      </div>
      <div className="columns">
        <Field label={LABELS.maxTurnNoteWrites}>
          <input {...AMOUNT} step={1} required {...bind("maxTurnNoteWrites")} />
        </Field>
        <Field label={LABELS.maxTurnNoteMb}>
          <input {...AMOUNT} step={1} required {...bind("maxTurnNoteMb")} />
        </Field>
      </div>
      <h3>What is cleared away. Messages and notes always stay.</h3>
      <div className="columns">
        <Field label={LABELS.keepEventsDays} hint="The record of each message’s attempts and tool calls.">
          <input {...AMOUNT} step={1} placeholder="For ever" {...bind("keepEventsDays")} />
        </Field>
        <Field label={LABELS.keepSessionsDays} hint="After that, the agent goes on from a recap.">
          <input {...AMOUNT} step={1} placeholder="For ever" {...bind("keepSessionsDays")} />
        </Field>
        <Field label={LABELS.keepVersionsDays} hint="After that, they cannot be restored.">
          <input {...AMOUNT} step={1} placeholder="For ever" {...bind("keepVersionsDays")} />
        </Field>
        <Field label={LABELS.keepBackups} hint="With 0, none is made.">
          <input {...AMOUNT} step={1} required {...bind("keepBackups")} />
        </Field>
      </div>
    </EditForm>
  );
}
