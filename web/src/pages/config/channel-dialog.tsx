import { useState } from "react";
import type { TransportForm } from "../../../../src/core/ports/transport-form.ts";
import type { ListedChannel } from "../../../../src/http/api/shapes.ts";
import { api, type Body } from "../../api/client.ts";
import { type Changes, useChanges } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { FormDialog, Select, VERBATIM } from "../../ui/form.tsx";
import { Remark } from "../../ui/items.tsx";
import { OutsideLink } from "../../ui/outside-link.tsx";
import { isAgentsOwn, useTransports, useVaultNames } from "../agents/queries.ts";

type FormField = TransportForm["fields"][number];
type Typed = Changes<Record<string, unknown>>;

interface ChannelDialogProps {
  channel?: ListedChannel;
  all: ListedChannel[];
  onAdded?(name: string): void;
  onClose(): void;
}

const randomSecret = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(24)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export function ChannelDialog({ channel, all, onAdded, onClose }: ChannelDialogProps) {
  const agents = all.filter(isAgentsOwn).map(({ name }) => name);
  const { values, bind, isChanged } = useChanges({
    name: channel?.name ?? "",
    agent: (channel ? channel.agent : agents[0]) ?? "",
    transport: channel?.transport ?? "vault",
    vault: channel?.vault ?? "default",
  });
  const vaults = useVaultNames();
  const transports = useTransports();
  const kinds = {
    vault: "Notes in a vault",
    ...Object.fromEntries(transports.map(({ name, label }) => [name, label])),
  };
  const form = transports.find(({ name }) => name === values.transport);
  const fields = form?.fields.filter(({ kind }) => kind !== "folder") ?? [];
  const isInVault = values.transport === "vault";
  const isStored = ({ kind }: FormField) => kind === "secret" && Boolean(channel?.hasSecrets);
  const [offered] = useState(randomSecret);
  const madeUp = fields.filter((field) => field.isMadeUp && !isStored(field)).map(({ name }) => [name, offered]);
  const typed = useChanges<Record<string, unknown>>({ ...Object.fromEntries(madeUp), ...channel?.config });
  const replaced = fields.filter((field) => isStored(field) && typed.values[field.name]);

  async function save() {
    if (channel && !isChanged && !typed.isChanged && !channel.findings?.some(({ status }) => status !== "ok")) return;
    const name = values.name.trim();
    // The route would change that channel without a word.
    if (!channel && all.some((other) => other.name === name))
      throw new Error(`There is already a channel named ${name}. Choose another name.`);
    const given = fields.map((field) => [
      field.name,
      typed.bind(field.name).value.trim() || (isStored(field) ? undefined : null),
    ]);
    const config = {
      agent: values.agent || undefined,
      ...Object.fromEntries(given),
      ...(isInVault && values.vault !== channel?.vault && { vault: values.vault }),
    };
    const transport = values.transport as Body<"POST", "/api/channels">["transport"];
    await api("POST", "/api/channels", { body: { name, transport, config } }).catch((error: Error) => {
      for (const field of fields)
        error.message = error.message.replaceAll(`"config.${field.name}"`, `“${field.label}”`);
      throw error;
    });
    if (!channel) onAdded?.(name);
  }

  return (
    <FormDialog
      title={channel ? `Change ${channel.name}` : "Add a channel"}
      submit="Save"
      replaces={
        replaced.length > 0 && `the ${replaced.map(({ label }) => label.toLowerCase()).join(" and ")} of ${values.name}`
      }
      action={save}
      onClose={onClose}
    >
      {!channel && (
        <>
          <Field label="Name" hint="Letters, digits, - and _.">
            <input required {...VERBATIM} {...bind("name")} />
          </Field>
          <Field label="Kind">
            <Select options={kinds} {...bind("transport")} />
          </Field>
          {form?.steps && <Steps steps={form.steps} />}
        </>
      )}
      {form?.presets && <Presets presets={form.presets} typed={typed} />}
      {fields.map((field) => (
        <TransportField key={field.name} field={field} typed={typed} isStored={isStored(field)} channels={all} />
      ))}
      {isInVault && vaults.length > 1 && (
        <Field label="Vault" hint="Whoever can write to it can talk in this channel.">
          <Select options={vaults} {...bind("vault")} />
        </Field>
      )}
      <Field label="Who answers it">
        <Select options={agents} none="Whichever agent lists it" {...bind("agent")} />
      </Field>
    </FormDialog>
  );
}

function Steps({ steps }: Required<Pick<TransportForm, "steps">>) {
  return (
    <ol className="guide small">
      {steps.map(({ text, link }) => (
        <li key={text}>
          <Remark text={text} /> {link && <OutsideLink {...link} />}
        </li>
      ))}
    </ol>
  );
}

/** Fills in some of the fields, which can then still be changed. */
function Presets({ presets, typed }: Required<Pick<TransportForm, "presets">> & { typed: Typed }) {
  const all = Object.entries(presets);
  const [chosen = ""] =
    all.find(([, { config }]) => Object.entries(config).every(([name, value]) => typed.values[name] === value)) ?? [];
  function choose(preset: string) {
    for (const name of all.flatMap(([, { config }]) => Object.keys(config)))
      typed.set(name, presets[preset]?.config[name] ?? "");
  }
  return (
    <Field label="Provider">
      <Select
        options={Object.fromEntries(all.map(([name, { label }]) => [name, label]))}
        none="Another"
        value={chosen}
        onChange={({ target }) => choose(target.value)}
      />
    </Field>
  );
}

function TransportField(props: { field: FormField; typed: Typed; isStored: boolean; channels: ListedChannel[] }) {
  const { field, typed, isStored, channels } = props;
  const { name, label, kind, placeholder, isMadeUp } = field;
  const isOffered = isMadeUp && !isStored;
  const hint = isStored
    ? "Leave it empty to keep the stored one."
    : `${field.hint}${isOffered ? " Copy it now, since it is not shown again." : ""}`;
  const control = { required: field.isRequired && !isStored, ...typed.bind(name) };
  const listeners = channels.flatMap((one) => (one.hookUrl ? [] : one.name));
  return (
    <Field label={label} hint={hint}>
      {kind === "channel" ? (
        <Select options={listeners} none="Its own chat" {...control} />
      ) : kind === "paragraph" ? (
        <textarea rows={3} placeholder={placeholder} {...control} />
      ) : (
        <input
          type={kind !== "secret" ? kind : isOffered ? "text" : "password"}
          placeholder={placeholder}
          {...VERBATIM}
          {...control}
        />
      )}
    </Field>
  );
}
