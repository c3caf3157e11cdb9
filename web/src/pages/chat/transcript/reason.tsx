import { Link } from "@tanstack/react-router";
import type { Message } from "../../../../../src/core/message.ts";
import type { Reason as StoredReason } from "../../../../../src/core/reasons.ts";
import { useMember } from "../../../api/viewer.ts";
import { Remark } from "../../../ui/items.tsx";
import { withLabels } from "../../agents/reach-words.ts";

/** Where the shell names a command, this links to the card of Config that does the same. */
const FIXES: Record<string, { label: string; card: string } | undefined> = {
  "no-credential": { label: "Add a credential", card: "credentials" },
  "credential-refused": { label: "Replace the credential", card: "credentials" },
  "account-disabled": { label: "Use another credential", card: "credentials" },
  "overall-budget": { label: "Raise the budget", card: "limits" },
  "chain-cap": { label: "Raise the cap", card: "limits" },
  cap: { label: "Raise the cap", card: "limits" },
  deadline: { label: "Raise the limit", card: "limits" },
  "agent-lost": { label: "Assign an agent", card: "channels" },
} satisfies Partial<Record<StoredReason["code"], object>>;

/** That cap is no setting. */
const FREE_SPACE = { label: "See what takes the space", card: "disk" };

/** A member can mend none of these, and their wording tells the owner how. */
const FOR_THE_OWNER: string[] = [
  "no-credential",
  "credential-refused",
  "account-disabled",
  "no-credit",
  "spend-limit",
  "network-refused",
  "sandbox",
  "secret-unreadable",
  "worker-away",
  "not-pinned",
  "bad-model",
] satisfies StoredReason["code"][];

/** For a member, who has no shell on this machine. */
export const withoutShellCommands = (text: string) => text.replace(/ ?[^.\n`]*`tandem [^`]*`[^.\n]*\.?/g, "");

function forMember(reason: string, code = ""): string {
  if (FOR_THE_OWNER.includes(code)) return "The agent cannot work until the owner mends something. Let them know.";
  if (code === "agent-budget") return "Today’s budget for this agent is spent. Work goes on at midnight.";
  return withoutShellCommands(reason);
}

/** Why a message is in its state, in words for a screen. */
export function Reason({ reason = "", why }: Pick<Message, "reason" | "why">) {
  const member = useMember();
  if (why?.code === "steered") return "It steered the running turn.";
  if (member) return <Remark text={forMember(reason, why?.code)} />;
  if (why?.code === "person-budget")
    return (
      <>
        {why.cause}{" "}
        <Link className="button small" to="/people">
          Raise the budget
        </Link>
      </>
    );
  const fix = why?.data?.cap === "minFreeDiskMb" ? FREE_SPACE : why && FIXES[why.code];
  if (!why || !fix) return <Remark text={withLabels(reason)} />;
  return (
    <>
      {why.cause}{" "}
      <Link className="button small" to="/config" hash={fix.card}>
        {fix.label}
      </Link>
    </>
  );
}
