import { useState } from "react";
import type { SecretUse } from "../../../../src/core/host-secret.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Check, FormDialog, Select, VERBATIM } from "../../ui/form.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";

const ENV = "/api/credentials/env";
export const MCP = "/api/credentials/mcp";

/** Proposed for a variable of such a name. */
const USUAL_HOSTS = [
  { names: /^(GITHUB|GH)_TOKEN$/, hosts: ["github.com", "api.github.com", "uploads.github.com"] },
  { names: /^GITLAB_TOKEN$/, hosts: ["gitlab.com"] },
  { names: /^(NPM|NODE_AUTH)_TOKEN$/, hosts: ["registry.npmjs.org"] },
];

interface Names {
  default?: string[];
  channels: Record<string, string[]>;
  withHosts?: (SecretUse & { name: string; channel?: string })[];
}

const usageOf = (names: Names | undefined, agent: string | undefined, name: string) =>
  names?.withHosts?.find((one) => one.name === name && one.channel === agent);

const namesFor = ({ channels }: Names, agent: string) => new Map(Object.entries(channels)).get(agent) ?? [];

/** The secret variables of one agent or, without `agent`, the shared ones. */
export function Variables({ agent, getsShared = true }: { agent?: string; getsShared?: boolean }) {
  const [editing, setEditing] = useState<string>();
  const query = useApi(ENV);
  const own = (query.data && (agent ? namesFor(query.data, agent) : query.data.default)) ?? [];
  return (
    <>
      <p className="soft">
        {agent ? "The agent’s programs get" : "The programs of each agent that you defined or approved get"} these as
        environment variables. They are stored encrypted, and never shown here again.
      </p>
      <Loaded query={query}>
        {(names) => {
          const shared = (getsShared && names.default) || [];
          return (
            <Items>
              {[...new Set([...own, ...shared])].map((name) => (
                <Item
                  key={name}
                  title={<code>{name}</code>}
                  actions={
                    own.includes(name) ? (
                      <SecretActions route={ENV} agent={agent} name={name} onReplace={() => setEditing(name)} />
                    ) : (
                      <Badge>Shared</Badge>
                    )
                  }
                >
                  <Usage use={usageOf(names, own.includes(name) ? agent : undefined, name)} />
                </Item>
              ))}
            </Items>
          );
        }}
      </Loaded>
      <div className="row">
        <Button onClick={() => setEditing("")}>Add a variable</Button>
      </div>
      {editing !== undefined && query.data && (
        <VariableDialog agent={agent} name={editing} taken={own} onClose={() => setEditing(undefined)} />
      )}
    </>
  );
}

function Usage({ use }: { use?: SecretUse }) {
  if (!use) return <p className="soft small">The agent can read it.</p>;
  return (
    <p className="soft small">
      The agent never sees it. It works on {use.hosts.join(", ")}
      {use.repository && `, for git and ${use.repository} alone`}
      {use.ownBranch && ", and pushes only a thread’s own branch"}.
    </p>
  );
}

interface Secret {
  agent?: string;
  name: string;
}

interface SecretDialogProps extends Secret {
  /** The names that have a value, which is not replaced without asking. */
  taken: string[];
  onClose(): void;
}

export function SecretActions({
  route,
  agent,
  name,
  what,
  onReplace,
}: Secret & { route: typeof ENV | typeof MCP; what?: string; onReplace(): void }) {
  const called = what ? `${what} of ${name}` : name;
  return (
    <>
      <Button small aria-label={`Replace ${called}`} onClick={onReplace}>
        Replace {what}
      </Button>
      <ConfirmButton
        small
        aria-label={`Remove ${called}`}
        title={`Remove the secret of ${name}?`}
        detail="It cannot be brought back."
        confirm="Remove"
        action={() => api("DELETE", route, { body: { channel: agent, name } })}
      >
        Remove {what}
      </ConfirmButton>
    </>
  );
}

export function VariableDialog({ agent, name, taken, onClose }: SecretDialogProps) {
  const { values: variable, bind: bindVariable } = useChanges({ name, value: "" });
  const called = variable.name.trim();
  const stored = useApi(ENV).data;
  const former = usageOf(stored, agent, called);
  const { values, bind, set } = useChanges({
    form: name && stored && !former ? "plain" : "hosts",
    hosts: (former?.hosts ?? USUAL_HOSTS.find(({ names }) => names.test(called))?.hosts ?? []).join(", "),
    repository: former?.repository ?? "",
    ownBranch: former?.ownBranch ?? false,
  });
  const repository = values.repository.trim() || undefined;
  const use =
    values.form === "hosts"
      ? { hosts: values.hosts.match(/[^\s,]+/g) ?? [""], repository, ownBranch: !!repository && values.ownBranch }
      : { hosts: [] };
  return (
    <FormDialog
      title={name ? `Replace ${name}` : "Add a variable"}
      submit="Store"
      replaces={taken.find((one) => one === called)}
      action={() => api("POST", ENV, { body: { channel: agent, ...variable, ...use } })}
      onClose={onClose}
    >
      {!name && (
        <Field label="Variable">
          <input required placeholder="GITHUB_TOKEN" {...VERBATIM} {...bindVariable("name")} />
        </Field>
      )}
      {/* A password field would drop the line breaks of a key. */}
      <Field label="Value">
        <textarea required rows={2} {...VERBATIM} {...bindVariable("value")} />
      </Field>
      <Field
        label="The agent"
        hint={values.form === "plain" && "It can then send the value to any host that it reaches, and to the model."}
      >
        <Select options={{ hosts: "Uses it, and never sees it", plain: "Can read it" }} {...bind("form")} />
      </Field>
      {values.form === "hosts" && (
        <>
          <Field
            label="Hosts"
            hint="The agent gets a placeholder. Tandem puts the value into requests to these hosts alone."
          >
            <input required placeholder="api.example.com" {...VERBATIM} {...bind("hosts")} />
          </Field>
          <Field label="Only for this repository" hint="Optional. It then works for git alone, not for the host’s API.">
            <input placeholder="acme/site" {...VERBATIM} {...bind("repository")} />
          </Field>
          {repository && (
            <Check checked={values.ownBranch} onChange={({ target }) => set("ownBranch", target.checked)}>
              Push only a thread’s own branch
            </Check>
          )}
        </>
      )}
    </FormDialog>
  );
}

export function TokenDialog({ agent, name, taken, onClose }: SecretDialogProps & { agent: string }) {
  const { values, bind } = useChanges({ token: "", header: "" });
  const header = values.header.trim();
  const secret = header ? { headers: { [header]: values.token } } : { token: values.token };
  return (
    <FormDialog
      title={`Token for ${name}`}
      submit="Store"
      replaces={taken.includes(name) && `the token for ${name}`}
      action={() => api("POST", MCP, { body: { channel: agent, name, ...secret } })}
      onClose={onClose}
    >
      <Field label="Token">
        <input required type="password" {...VERBATIM} {...bind("token")} />
      </Field>
      <Field label="Header" hint="Leave it empty to send a bearer token.">
        <input placeholder="X-Api-Key" {...VERBATIM} {...bind("header")} />
      </Field>
    </FormDialog>
  );
}
