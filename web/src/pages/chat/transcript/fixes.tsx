import { Link } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";
import type { Message } from "../../../../../src/core/message.ts";
import type { Reason } from "../../../../../src/core/reasons.ts";
import { api } from "../../../api/client.ts";
import { useApi } from "../../../api/hooks.ts";
import { Button } from "../../../ui/button.tsx";
import { Field } from "../../../ui/field.tsx";
import { ActionButton, FormDialog } from "../../../ui/form.tsx";
import { LIVE, useChannels, useDefs } from "../../agents/queries.ts";
import { CredentialDialog } from "../../config/credentials.tsx";
import { AMOUNT } from "../../config/settings.tsx";

interface FixProps {
  why: NonNullable<Message["why"]>;
  channel: string;
  threadId?: string;
}

/** What the owner can do, right here, about the reason for which a message waits or has failed. */
export function Fix({ why: { code, data = {} }, channel, threadId }: FixProps): ReactNode {
  const limit = Number(data.limitUsd);
  switch (code as Reason["code"]) {
    case "no-credential":
      return <KeyButton name={String(data.credential)}>Add a key</KeyButton>;
    case "credential-refused":
    case "account-disabled":
      return <KeyButton name={String(data.credential)}>Replace the key</KeyButton>;
    case "overall-budget":
      return (
        <BudgetButton
          whose="all agents together"
          limit={limit}
          save={(dailyBudgetUsd) => api("PATCH", "/api/settings", { body: { dailyBudgetUsd } })}
        />
      );
    case "person-budget": {
      const path = { person: String(data.person) };
      return (
        <BudgetButton
          whose={path.person}
          limit={limit}
          save={(dailyBudgetUsd) => api("PATCH", "/api/people/{person}", { path, body: { dailyBudgetUsd } })}
        />
      );
    }
    case "agent-budget":
      return <AgentBudget channel={channel} limit={limit} />;
    case "taken-over":
      return <TakeOver threadId={threadId} />;
    // Only another try can tell whether one of these is over.
    case "no-credit":
    case "spend-limit":
    case "network-refused":
    case "unreachable":
    case "outage":
      return <TryNow />;
    case "usage-limit":
      return !data.resetsAt && <TryNow />;
    case "sandbox":
      return (
        <>
          <TryNow />
          <AgentLink channel={channel} />
        </>
      );
    case "bad-model":
    case "worker-away":
    case "not-pinned":
    case "secret-unreadable":
      return <AgentLink channel={channel} />;
    case "cap":
      return data.cap === "minFreeDiskMb" ? (
        <ToConfig card="disk">See what takes the space</ToConfig>
      ) : (
        <ToConfig card="limits">Raise the cap</ToConfig>
      );
    case "chain-cap":
      return <ToConfig card="limits">Raise the cap</ToConfig>;
    case "deadline":
      return <ToConfig card="limits">Raise the limit</ToConfig>;
    case "agent-lost":
      return <ToConfig card="channels">Assign an agent</ToConfig>;
    default:
      return null;
  }
}

function TryNow() {
  return (
    <ActionButton small action={() => api("POST", "/api/holds/retry")}>
      Try now
    </ActionButton>
  );
}

function ToConfig({ card, children }: { card: string; children: ReactNode }) {
  return (
    <Link className="button small" to="/config" hash={card}>
      {children}
    </Link>
  );
}

function KeyButton({ name, children }: { name: string; children: ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button small onClick={() => setOpen(true)}>
        {children}
      </Button>
      {isOpen && <CredentialDialog name={name} taken={[]} onClose={() => setOpen(false)} />}
    </>
  );
}

function BudgetButton({
  whose,
  limit,
  save,
}: {
  whose: string;
  limit: number;
  save(dailyBudgetUsd: number): Promise<unknown>;
}) {
  const [amount, setAmount] = useState<string>();
  return (
    <>
      <Button small onClick={() => setAmount(String(limit * 2 || 5))}>
        Raise the budget
      </Button>
      {amount !== undefined && (
        <FormDialog
          title="Raise the budget"
          submit="Save"
          action={() => save(Number(amount))}
          onClose={() => setAmount(undefined)}
        >
          <Field label="Daily budget in dollars" hint={`For ${whose}, on every day from now on.`}>
            <input required {...AMOUNT} value={amount} onChange={({ target }) => setAmount(target.value)} />
          </Field>
        </FormDialog>
      )}
    </>
  );
}

function useDefOf(channel: string) {
  const agent = useChannels().data?.channels.find(({ name }) => name === channel)?.agent;
  return useDefs().data?.defs.find(({ name, inService }) => inService && name === agent);
}

function AgentBudget({ channel, limit }: { channel: string; limit: number }) {
  const def = useDefOf(channel);
  if (!def) return null;
  const { noteId } = def;
  const save = (dailyBudgetUsd: number) =>
    api("PATCH", "/api/agent-defs/{noteId}", { path: { noteId }, body: { metadata: { dailyBudgetUsd } } });
  return <BudgetButton whose={def.name} limit={limit} save={save} />;
}

function AgentLink({ channel }: { channel: string }) {
  const def = useDefOf(channel);
  return (
    def && (
      <Link className="button small" to="/agents/$noteId" params={{ noteId: def.noteId }}>
        Open {def.name}
      </Link>
    )
  );
}

function TakeOver({ threadId }: { threadId?: string }) {
  const terminal = useApi("/api/terminals", LIVE).data?.terminals.find(
    (one) => one.mode === "take-over" && one.threadId === threadId,
  );
  if (!terminal)
    return (
      <Link className="button small" to="/terminal">
        Open the terminals
      </Link>
    );
  const { id, agent } = terminal;
  return (
    <>
      <ActionButton small action={() => api("DELETE", "/api/terminals/{id}", { path: { id } })}>
        End the take-over
      </ActionButton>
      <Link className="button small" to="/terminal/$agent" params={{ agent }} search={{ id }}>
        Go to the terminal
      </Link>
    </>
  );
}
