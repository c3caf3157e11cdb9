import { Link } from "@tanstack/react-router";
import type { Message } from "../../../../src/core/message.ts";
import type { Reason as StoredReason } from "../../../../src/core/reasons.ts";
import { Remark } from "../../ui/items.tsx";
import { withLabels } from "../agents/reach-words.ts";

/** Where the shell names a command, this links to the card of Config that does the same. */
const FIXES: Record<string, { label: string; card: string } | undefined> = {
  "no-credential": { label: "Add a credential", card: "credentials" },
  "credential-refused": { label: "Replace the credential", card: "credentials" },
  "account-disabled": { label: "Use another credential", card: "credentials" },
  "overall-budget": { label: "Raise the budget", card: "limits" },
  "chain-cap": { label: "Raise the cap", card: "limits" },
  deadline: { label: "Raise the limit", card: "limits" },
  "agent-lost": { label: "Assign an agent", card: "channels" },
} satisfies Partial<Record<StoredReason["code"], object>>;

/** Why a message is in its state, in words for a screen. */
export function Reason({ reason = "", why }: Pick<Message, "reason" | "why">) {
  if (why?.code === "steered") return "It steered the running turn.";
  const fix = why && FIXES[why.code];
  if (!fix) return <Remark text={withLabels(reason)} />;
  return (
    <>
      {why.cause}{" "}
      <Link className="button small" to="/config" hash={fix.card}>
        {fix.label}
      </Link>
    </>
  );
}
