import { useState } from "react";
import { FIRST_OWNER } from "../../../../src/core/audience.ts";
import type { ListedPerson } from "../../../../src/core/person.ts";
import { useSelf } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";
import { useTransports } from "../agents/queries.ts";
import { Budget } from "./budget.tsx";
import { InviteDialog } from "./invite-dialog.tsx";
import { PersonDialog, tagsWith } from "./person-dialog.tsx";
import { usePeople } from "./queries.ts";
import { KeptDataActions, RemoveDialog } from "./removal.tsx";
import { RoleBadge } from "./role-badge.tsx";

type Task = "Invite" | "Edit" | "Remove";

export function PeoplePage() {
  const [open, setOpen] = useState<{ task: Task; person?: ListedPerson }>();
  // Adding someone leads on to inviting them, and that dialog must outlast the close of the first.
  const close = () => setOpen((now) => (now === open ? undefined : now));
  const list = (people: ListedPerson[]) => (
    <Items>
      {people.map((person) => (
        <PersonItem key={person.id} person={person} onChoose={(task) => setOpen({ task, person })} />
      ))}
    </Items>
  );
  return (
    <Page
      title="People"
      lead="Each has conversations, notes and schedules of their own, and uses only what you share."
      actions={
        <Button variant="primary" onClick={() => setOpen({ task: "Edit" })}>
          Add a person
        </Button>
      }
    >
      <Loaded query={usePeople()}>
        {({ people, groups }) => (
          <>
            <div className="card">{list(people)}</div>
            {groups.length > 0 && (
              <Card title="Group chats">
                <p className="soft">A group has its own memory and notes. Owners can read its chat.</p>
                {list(groups)}
              </Card>
            )}
          </>
        )}
      </Loaded>
      {open?.task === "Edit" && (
        <PersonDialog person={open.person} onAdded={(person) => setOpen({ task: "Invite", person })} onClose={close} />
      )}
      {open?.task === "Invite" && open.person && <InviteDialog person={open.person} onClose={close} />}
      {open?.task === "Remove" && open.person && <RemoveDialog person={open.person} onClose={close} />}
    </Page>
  );
}

function PersonItem({ person, onChoose }: { person: ListedPerson; onChoose(task: Task): void }) {
  const { id, name, role, removedAt } = person;
  const isSelf = useSelf()?.id === id;
  if (removedAt)
    return (
      <Item
        title={
          <>
            {name} <Badge tone="warn">Removed</Badge>
          </>
        }
        actions={<KeptDataActions person={person} />}
      >
        <p className="soft small">
          Removed <Time at={removedAt} />. Their data is kept until you delete it.
        </p>
      </Item>
    );

  const button = (task: Task) => (
    <Button small aria-label={`${task} ${name}`} onClick={() => onChoose(task)}>
      {task}
    </Button>
  );
  return (
    <Item
      title={
        <>
          {name} <RoleBadge role={role} /> {isSelf && <Badge tone="good">You</Badge>}
        </>
      }
      actions={
        <>
          {role !== "group" && button("Invite")}
          {button("Edit")}
          {id !== FIRST_OWNER && !isSelf && button("Remove")}
        </>
      }
    >
      <p className="small">{sharedInWords(person)}</p>
      <Accounts accounts={person.accounts} />
      <Budget person={person} />
    </Item>
  );
}

function sharedInWords(person: ListedPerson): string {
  if (person.role === "owner") return "Has every agent, and runs everything.";
  const tagged = (verb: string, tags: string[]) => tags.length > 0 && `${verb} #${tags.join(", #")}.`;
  return [
    person.agents.length > 0 ? `Talks to ${person.agents.join(", ")}.` : "Has no agent.",
    tagged("Reads", tagsWith("read", person)),
    tagged("Edits", tagsWith("write", person)),
  ]
    .filter(Boolean)
    .join(" ");
}

function Accounts({ accounts }: Pick<ListedPerson, "accounts">) {
  const transports = useTransports();
  return accounts.map(({ transport, id, bots }) => (
    <p key={`${transport} ${id}`} className="soft small">
      {transports.find(({ name }) => name === transport)?.service ?? transport} {id},{" "}
      {bots.length > 0 ? `on ${bots.join(", ")}` : "which no bot admits"}.
    </p>
  ));
}
