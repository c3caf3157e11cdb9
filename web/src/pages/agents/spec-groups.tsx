import { useId } from "react";
import { Field } from "../../ui/field.tsx";
import { Check, Checks, Select, VERBATIM } from "../../ui/form.tsx";
import { type Fields, useChannelNames, useCredentials, useDefs, useNodes, useVaultNames } from "./queries.ts";
import { EFFORTS, LABELS, mayWrite, OUR_TOOLS, SETUP_HINT, toolInWords } from "./reach-words.ts";
import { Choice, Entries, Group, Hint, Lines, lines, Part, SpecField, Text, useSpec } from "./spec-controls.tsx";

const MOUNT_MODES = { ro: "Read", rw: "Read and change" };
const CHANNEL_ACCESS = { write: "Read and post", read: "Only read" };
const VAULT_ACCESS = { read: "Read", write: "Read and write", admin: "Everything, with Tandem’s own notes" };
const VAULT_NOTES = { own: "Only those that it created", all: "All your notes" };

const named = (names: string[]) => Object.fromEntries(names.map((name) => [name, name]));

export function Basics() {
  const { bind, changes } = useSpec();
  const models = useId();
  return (
    <>
      <div className="columns">
        <Text
          field="name"
          hint={
            changes.name !== undefined &&
            "Its chat, schedules, secrets and tokens follow. Programs must use the new name."
          }
        />
        <Text field="model" list={models} placeholder="Claude Code’s default" />
      </div>
      <datalist id={models}>
        <option value="opus" />
        <option value="sonnet" />
        <option value="haiku" />
      </datalist>
      <SpecField field="description">
        <input {...bind("description")} />
      </SpecField>
      <SpecField field="systemPrompt">
        <textarea rows={6} {...bind("systemPrompt")} />
      </SpecField>
    </>
  );
}

export function Files() {
  const { bind, values } = useSpec();
  const workers = useNodes().flatMap(({ name, maxTurns }) => (maxTurns > 0 ? name : []));
  return (
    <Group title="Files" fields={["worker", "workspace", "checkout", "setup", "filesystem", "mounts", "path"]}>
      {workers.length > 0 && (
        <SpecField field="worker" hint="The folders below are this node’s. While it is away, messages wait.">
          <Select options={workers} none="Any node" {...bind("worker")} />
        </SpecField>
      )}
      <div className="columns">
        <Text field="workspace" placeholder="A private one" hint="A folder on this machine that it may change." />
        <Choice field="checkout" hint="A copy takes a git repository." />
        <Choice field="filesystem" />
      </div>
      {(values.checkout === "per-thread" || values.setup) && (
        <SpecField field="setup" hint={SETUP_HINT}>
          <textarea rows={2} placeholder="npm ci" {...VERBATIM} {...bind("setup")} />
        </SpecField>
      )}
      <Entries
        field="mounts"
        hint="Agents that give one shared name get one folder. With no folder named, Tandem makes it."
        additions={{ "Add a folder": { mode: "ro" } }}
      >
        {(mount, change) => (
          <>
            <Part
              label="Folder"
              placeholder="~/Documents"
              value={mount.hostPath}
              onChange={(hostPath) => change({ hostPath })}
            />
            <Field label="It may">
              <Select
                options={MOUNT_MODES}
                value={mount.mode}
                onChange={({ target }) => change({ mode: target.value as typeof mount.mode })}
              />
            </Field>
            <Part
              label="Appears at"
              placeholder="The same path"
              value={mount.mountPath}
              onChange={(mountPath) => change({ mountPath })}
            />
            <Part
              label="Shared name"
              placeholder="Not shared"
              value={mount.shared}
              onChange={(shared) => change({ shared })}
            />
          </>
        )}
      </Entries>
      <Lines
        field="path"
        placeholder="~/.cargo/bin"
        hint="One on each line. They go on its PATH, and must lie in a folder that it sees."
      />
    </Group>
  );
}

export function Network() {
  return (
    <Group title="Network and MCP servers" fields={["network", "egress", "otherMcps"]}>
      <Choice field="network" />
      <Lines
        field="egress"
        placeholder="*.github.com"
        hint="One on each line: a host, *.domain or an address, with a :port if you like. An address on your own network always has to be listed."
      />
      <Entries
        field="otherMcps"
        hint="They give the agent more tools. After saving, sign in to a remote one further down this page. Scope and audience are only for a token from a Parachute hub."
        additions={{
          "Add a remote server": { name: "", url: "" },
          "Add a program": { name: "", command: "", args: [] },
        }}
      >
        {(server, change) => (
          <>
            <Part label="Server’s name" value={server.name} onChange={(name) => change({ name })} />
            {"url" in server ? (
              <>
                <Part label="Address" placeholder="https://…" value={server.url} onChange={(url) => change({ url })} />
                <Part label="Scope" placeholder="None" value={server.scope} onChange={(scope) => change({ scope })} />
                <Part
                  label="Audience"
                  placeholder="None"
                  value={server.audience}
                  onChange={(audience) => change({ audience })}
                />
              </>
            ) : (
              <>
                <Part label="Command" value={server.command} onChange={(command) => change({ command })} />
                <Field label="Arguments, one on each line">
                  <textarea {...lines(server.args, (args) => change({ args }))} />
                </Field>
              </>
            )}
          </>
        )}
      </Entries>
    </Group>
  );
}

export function Connections() {
  const { def, values, set } = useSpec();
  const { vault, delegates } = values;
  const channels = useChannelNames().filter((name) => name !== def.name);
  const others =
    useDefs().data?.defs.flatMap(({ name, inService }) => (inService && name !== def.name ? name : [])) ?? [];
  const otherVaults = useVaultNames().filter((name) => name !== def.vault);
  // Only the embedded vault knows who created a note, and admin access is about Tandem's notes.
  const mayBeOwn = ({ name = def.vault, access }: Fields["vault"]) => name === "default" && access !== "admin";
  const setVault = (changes: Partial<Fields["vault"]>) => {
    const next = { ...vault, ...changes };
    set("vault", mayBeOwn(next) ? next : { ...next, notes: "all" });
  };
  const candidates = named([...others, ...delegates]);
  return (
    <Group title="Notes, channels and other agents" fields={["vault", "channels", "delegates"]}>
      <div className="columns">
        <SpecField field="vault">
          <Select
            options={VAULT_ACCESS}
            value={vault.access}
            onChange={({ target }) => setVault({ access: target.value as Fields["vault"]["access"] })}
          />
        </SpecField>
        {mayBeOwn(vault) && (
          <Field label="Which notes">
            <Select
              options={VAULT_NOTES}
              value={vault.notes}
              onChange={({ target }) => setVault({ notes: target.value as Fields["vault"]["notes"] })}
            />
          </Field>
        )}
        {(otherVaults.length > 0 || vault.name) && (
          <Field label="In the vault">
            <Select
              options={otherVaults}
              none={def.vault}
              value={vault.name ?? ""}
              onChange={({ target }) => setVault({ name: target.value || undefined })}
            />
          </Field>
        )}
        <Field label="Only notes with these tags" hint="One on each line. With none, tags set no limit.">
          <textarea {...lines(vault.tags ?? [], (tags) => setVault({ tags: tags.length > 0 ? tags : undefined }))} />
        </Field>
      </div>
      <Entries
        field="channels"
        hint="It answers a channel listed here if no other agent does."
        additions={{ "Add a channel": { name: "", access: "write" } }}
      >
        {(channel, change) => (
          <>
            <Field label="Channel">
              <Select
                options={channels}
                none="Choose one"
                value={channel.name}
                onChange={({ target }) => change({ name: target.value })}
              />
            </Field>
            <Field label="It may">
              <Select
                options={CHANNEL_ACCESS}
                value={channel.access}
                onChange={({ target }) => change({ access: target.value as typeof channel.access })}
              />
            </Field>
          </>
        )}
      </Entries>
      <div>
        <Checks
          legend={LABELS.delegates}
          options={candidates}
          value={delegates}
          onChange={(names) => set("delegates", names)}
        />
        <p className="soft small">
          <Hint field="delegates">{Object.keys(candidates).length === 0 && "There is no other agent yet."}</Hint>
        </p>
      </div>
    </Group>
  );
}

export function Limits() {
  const { values, set, builtInTools } = useSpec();
  const { tools } = values;
  return (
    <Group
      title="Tools and budget"
      fields={["permissions", "askBefore", "dailyBudgetUsd", "tools", "disallowedTools", "sharedSecrets"]}
    >
      <div className="columns">
        <Choice field="permissions" hint="Reading never needs asking." />
        <Text
          field="dailyBudgetUsd"
          inputMode="decimal"
          placeholder="No limit"
          hint="Past it, messages wait until midnight."
        />
      </div>
      <Lines
        field="askBefore"
        placeholder="Bash(git push:*)"
        hint="One of Claude Code’s rules on each line. These calls wait for a person every time."
      />
      <div>
        <Check
          checked={tools === undefined}
          onChange={({ target }) => set("tools", target.checked ? undefined : builtInTools)}
        >
          Offer all of Claude Code’s built-in tools
        </Check>
        {tools && (
          <Checks
            legend={LABELS.tools}
            options={Object.fromEntries(
              [...builtInTools, OUR_TOOLS, ...tools].map((tool) => [tool, toolInWords(tool)]),
            )}
            value={tools}
            onChange={(names) => set("tools", names)}
          />
        )}
        <p className="small">
          <Hint field="tools">
            {!mayWrite(tools) && "None of these writes, so it cannot change notes, post or schedule either."}
          </Hint>
        </p>
      </div>
      <Lines
        field="disallowedTools"
        placeholder="Bash(npm publish:*)"
        hint="One on each line: a tool’s name, or one of Claude Code’s rules."
      />
      <div>
        <Check checked={values.sharedSecrets} onChange={({ target }) => set("sharedSecrets", target.checked)}>
          Give it the shared secrets
        </Check>
        <p className="soft small">
          <Hint field="sharedSecrets">These are the variables under Config, which name no agent.</Hint>
        </p>
      </div>
    </Group>
  );
}

export function Sharing() {
  const { values, set } = useSpec();
  return (
    <Group title="When other people use it" fields={["approver", "shared"]}>
      <Choice
        field="approver"
        hint="Who decides when it asks before using a tool. Its questions always go to whoever it is talking to."
      />
      <div>
        <Check checked={values.shared} onChange={({ target }) => set("shared", target.checked)}>
          {LABELS.shared}
        </Check>
        <p className="soft small">
          <Hint field="shared">
            All who use it then see the memory and files that it keeps, yours included. Otherwise each person has their
            own. Their chats stay apart either way.
          </Hint>
        </p>
      </div>
    </Group>
  );
}

export function Running() {
  const stored = useCredentials().data?.channels ?? [];
  return (
    <Group
      title="How it runs"
      fields={[
        "mode",
        "systemPromptMode",
        "credentialRef",
        "backend",
        "replies",
        "fallbackModel",
        "effort",
        "contextTokens",
      ]}
    >
      <div className="columns pairs">
        <Choice field="mode" />
        <Choice field="systemPromptMode" />
        <SpecField field="credentialRef" hint="Add more under Config.">
          <Select options={{ operator: "The default", ...named(stored) }} {...useSpec().bind("credentialRef")} />
        </SpecField>
        <Choice field="backend" />
        <Choice field="replies" />
        <Text
          field="fallbackModel"
          placeholder="None: messages wait"
          hint="Stands in while the usual model is down or at its limit."
        />
        <SpecField field="effort" hint="How hard it thinks. More costs more, and members can only lower it.">
          <Select options={EFFORTS} none="The model’s own" {...useSpec().bind("effort")} />
        </SpecField>
        <Text
          field="contextTokens"
          inputMode="numeric"
          placeholder="200000"
          hint="By this size a thread is summarised. A larger one costs more."
        />
      </div>
    </Group>
  );
}
