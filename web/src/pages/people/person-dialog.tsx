import { FIRST_OWNER } from "../../../../src/core/audience.ts";
import type { ListedPerson, SharedTag } from "../../../../src/core/person.ts";
import { api } from "../../api/client.ts";
import { useChanges } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { Checks, FormDialog, Select, tagsIn, VERBATIM } from "../../ui/form.tsx";
import { useDefs } from "../agents/queries.ts";
import { PERSON } from "./queries.ts";
import { ReachPreview, throwWithFieldNames } from "./reach-preview.tsx";

const ROLES = { member: "Member", owner: "Owner" };
const ROLE_HINTS = { member: "Uses what you share.", owner: "Runs everything, as you do." };

export const tagsWith = (access: SharedTag["access"], person?: ListedPerson) =>
  person?.sharedTags.flatMap((one) => (one.access === access ? one.tag : [])) ?? [];

interface PersonDialogProps {
  /** Absent for someone new. */
  person?: ListedPerson;
  onAdded(person: ListedPerson): void;
  onClose(): void;
}

export function PersonDialog({ person, onAdded, onClose }: PersonDialogProps) {
  const { values, changes, bind, set } = useChanges({
    name: person?.name ?? "",
    role: (person?.role === "owner" ? "owner" : "member") as keyof typeof ROLES,
    agents: person?.agents ?? [],
    read: tagsWith("read", person).join(", "),
    write: tagsWith("write", person).join(", "),
    budget: String(person?.dailyBudgetUsd ?? ""),
  });
  const { name, role, agents } = values;
  const inService = useDefs().data?.defs.flatMap((def) => (def.inService ? def.name : [])) ?? [];
  const writable = tagsIn(values.write);
  const sharedTags = [...new Set([...tagsIn(values.read), ...writable])].map(
    (tag): SharedTag => ({ tag, access: writable.includes(tag) ? "write" : "read" }),
  );
  const isFirstOwner = person?.id === FIRST_OWNER;

  async function save() {
    const dailyBudgetUsd = values.budget === "" ? null : Number(values.budget);
    if (!person) {
      const body = { name, role, dailyBudgetUsd, ...(role === "member" && { agents, sharedTags }) };
      return onAdded((await api("POST", "/api/people", { body })).person);
    }
    const body = {
      name: changes.name,
      role: changes.role,
      ...("budget" in changes && { dailyBudgetUsd }),
      // An owner is listed with every agent, and as a member keeps only those that are stated.
      ...(role === "member" && ("agents" in changes || "role" in changes) && { agents }),
      ...(role === "member" && ("read" in changes || "write" in changes) && { sharedTags }),
    };
    await api("PATCH", PERSON, { path: { person: person.id }, body });
  }

  return (
    <FormDialog
      title={person ? `Edit ${person.name}` : "Add a person"}
      submit={person ? "Save" : "Add"}
      action={() => save().catch(throwWithFieldNames)}
      onClose={onClose}
    >
      <div className="columns">
        <Field label="Name" hint={isFirstOwner && "Agents know the first owner by this name."}>
          <input required maxLength={40} autoComplete="off" {...bind("name")} />
        </Field>
        {!isFirstOwner && person?.role !== "group" && (
          <Field label="Role" hint={person && changes.role ? "A new role signs them out." : ROLE_HINTS[role]}>
            <Select options={ROLES} {...bind("role")} />
          </Field>
        )}
      </div>
      {role === "member" && (
        <>
          <div>
            <Checks
              legend="Agents"
              options={Object.fromEntries([...inService, ...agents].map((agent) => [agent, agent]))}
              value={agents}
              onChange={(names) => set("agents", names)}
            />
            {person && (
              <p className="soft small">
                Taking an agent away also shuts them out of the bots that it answers, and pauses their schedules with
                it.
              </p>
            )}
          </div>
          <div className="columns">
            <Field label="Tags they can read" hint="Your notes with these tags, parted by commas.">
              <input placeholder="None" {...VERBATIM} {...bind("read")} />
            </Field>
            <Field label="Tags they can edit" hint="They can change the text of these too.">
              <input placeholder="None" {...VERBATIM} {...bind("write")} />
            </Field>
          </div>
        </>
      )}
      <Field label="Daily budget in dollars" hint="Past it, messages wait until midnight.">
        <input type="number" min={0} step="any" inputMode="decimal" placeholder="No limit" {...bind("budget")} />
      </Field>
      {!isFirstOwner && <ReachPreview role={role} {...(role === "member" && { agents, sharedTags })} />}
    </FormDialog>
  );
}
