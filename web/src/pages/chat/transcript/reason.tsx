import { lazy, Suspense } from "react";
import { withoutShellCommands } from "../../../../../src/core/commands.ts";
import type { Message } from "../../../../../src/core/message.ts";
import type { Reason as StoredReason } from "../../../../../src/core/reasons.ts";
import { useMember } from "../../../api/viewer.ts";
import { Remark } from "../../../ui/items.tsx";
import { withLabels } from "../../agents/reach-words.ts";

/** Without a connection the words are enough. */
const Fix = lazy(() =>
  import("./fixes.tsx").then(
    (module) => ({ default: module.Fix }),
    () => ({ default: () => null }),
  ),
);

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

function forMember(reason: string, code = ""): string {
  if (FOR_THE_OWNER.includes(code)) return "The agent cannot work until the owner mends something. Let them know.";
  if (code === "agent-budget") return "Today’s budget for this agent is spent. Work goes on at midnight.";
  return withoutShellCommands(reason);
}

/** The daemon's words for these name an id, or a command. */
const ON_SCREEN: Record<string, string | undefined> = {
  steered: "It steered the running turn.",
  "reported-in": "The rest of its answer is in the reply to a later message.",
  "answered-question": "The answer to the agent’s question.",
  "awaits-answer": "It goes on when its request is answered.",
  unreachable: "The model’s server cannot be reached. Check this machine’s network.",
} satisfies Partial<Record<StoredReason["code"], string>>;

type ReasonProps = Pick<Message, "reason" | "why" | "channel"> & { threadId?: string };

/** Why a message is in its state, in words for a screen, and the button that mends it. */
export function Reason({ reason = "", why, ...place }: ReasonProps) {
  const words = ON_SCREEN[why?.code ?? ""];
  if (useMember()) return <Remark text={forMember(words ?? reason, why?.code)} />;
  return (
    <>
      <Remark text={words ?? withLabels(reason)} />
      {why && (
        <Suspense>
          <div className="row fixes">
            <Fix why={why} {...place} />
          </div>
        </Suspense>
      )}
    </>
  );
}
