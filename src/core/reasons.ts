import { z } from "zod";
import type { PassedCap } from "./caps.ts";
import { OPERATOR } from "./secret.ts";
import { dollars, localTime } from "./text.ts";

// Why a message is in its state. Logic reads the code; only this file has the sentences.

/** A sentence, or a cause and the fix for it in a shell. A screen can offer a button in place of that fix. */
type Wording = string | [cause: string, fix: string];
type Credential = { credential: string };
type Detail = { detail: string };

const CAP_CAUSES: Record<PassedCap["cap"], (limit: string) => string> = {
  maxSandboxMemoryMb: (limit) => `its sandbox passed its cap of ${limit} MB of memory`,
  maxSandboxProcesses: (limit) => `its sandbox passed its cap of ${limit} processes and threads`,
  maxPrivateDiskMb: (limit) =>
    `its private files passed their cap of ${limit} MB. Ask it to delete some, or delete them in its shell if they take over twice the cap`,
  minFreeDiskMb: (limit) => `it went on writing with under ${limit} MB of the disk free, or hardly any inodes`,
  maxTurnNoteWrites: (limit) => `one turn passed its cap of ${limit} writes to notes`,
  maxTurnNoteMb: (limit) => `one turn passed its cap of ${limit} MB written to notes`,
};

const WORDINGS = {
  // Held
  "no-credential": ({ credential }: Credential): Wording => [
    `There is no model credential (${credential}) yet.`,
    `Store one with ${loginCommand(credential)}.`,
  ],
  "credential-refused": ({ credential, detail }: Credential & Detail): Wording => [
    `The model's server refuses the credential ${credential} (${detail}).`,
    `Replace it with ${loginCommand(credential)}.`,
  ],
  "account-disabled": ({ credential }: Credential): Wording => [
    `The organisation that owns the credential ${credential} has been disabled.`,
    `Ask Anthropic's support, or store another one's key with ${loginCommand(credential)}.`,
  ],
  "no-credit": ({ credential }: Credential) =>
    `The account of the credential ${credential} has no credit left. Add some in its billing settings.`,
  "spend-limit": ({ credential, detail }: Credential & Detail) =>
    `The account of the credential ${credential} has reached its spend limit (${detail}). Raise the limit in the Anthropic Console, or wait.`,
  "network-refused": () =>
    "The model's server does not take requests from this machine's network, whatever the key. Check its country, VPN or proxy.",
  "usage-limit": ({ credential, model, resetsAt }: Credential & { model?: string; resetsAt?: string }) =>
    `The usage limit of the credential ${credential} is reached${model ? ` for ${model}` : ""}.` +
    (resetsAt ? ` It resets at ${localTime(new Date(resetsAt))}.` : ""),
  unreachable: () =>
    "The model's server cannot be reached. Check the network, and the address that `tandem doctor` shows.",
  outage: ({ model }: { model: string }) => `The model's server is overloaded or down for ${model}.`,
  sandbox: ({ detail }: Detail) => detail,
  "secret-unreadable": ({ detail }: Detail) => detail,
  "worker-away": ({ agent, worker }: { agent: string; worker: string }) =>
    `${agent} is pinned to the worker ${worker}, which is not taking turns. Start it, or change "worker".`,
  "not-pinned": ({ agent }: { agent: string }) =>
    `${agent} has host paths, so it must be pinned. Set its "worker" to the node that has them. \`tandem nodes\` lists the names.`,
  "overall-budget": ({ limitUsd }: { limitUsd: number }): Wording => [
    `Today's overall budget of ${dollars(limitUsd)} is spent. Work goes on at midnight.`,
    "To go on sooner, raise it with `tandem settings dailyBudgetUsd AMOUNT`.",
  ],
  "agent-budget": ({ agent, limitUsd }: { agent: string; limitUsd: number }) =>
    `Today's budget of ${dollars(limitUsd)} for ${agent} is spent. Work goes on at midnight, or when you raise its "dailyBudgetUsd".`,
  "person-budget": ({ person, limitUsd }: { person: string; limitUsd: number }) =>
    `Today's budget of ${dollars(limitUsd)} for ${person} is spent. It starts again at midnight, or the owner can raise it.`,
  "taken-over": () => "The thread has been taken over in a terminal.",

  // Queued
  "no-place": ({ places }: { places: number }) =>
    `The message waits for a free place, since ${places === 1 ? "another turn is" : `${places} other turns are`} running.`,
  "behind-message": () => "It waits for an earlier message in this thread.",
  "awaits-words": () => "Its voice note is being transcribed.",
  "speech-down": ({ detail }: Detail) => `It waits for the speech server, which ${detail}.`,
  "behind-run": (_: { messageId: string }) => "It waits for the job's earlier run to end.",
  "awaits-answer": ({ agent, requestId }: { agent: string; requestId: string }) =>
    `${agent} goes on when request ${requestId} is answered. Its process has made way for another turn meanwhile.`,
  "no-node": (): Wording => ["It waits, since no node is taking turns.", "Start one with `tandem worker`."],
  interrupted: () => "The turn was interrupted.",
  "server-error": ({ detail }: Detail) => `The model's server failed (${detail}).`,
  crashed: () => "Claude Code crashed.",
  "limit-lifted": () => "A limit has been lifted.",
  "cut-short": () => "A later message has cut its turn short.",
  "new-session": ({ detail }: Detail) => `It will be tried in a new session, because ${detail}.`,
  retried: () => "Retried on request.",
  "behind-subagents": () => "It waits for the subagents of an earlier message. `/stop` ends them.",
  "awaits-client": ({ detail }: Partial<Detail>) => `${detail ? `${detail} ` : ""}It waits for an attached session.`,
  "agent-lost": ({ channel }: { channel: string }): Wording => [
    `The agent of ${channel} has been removed.`,
    assignAdvice(channel),
  ],

  // Running
  claimed: () => "An attached session has claimed it.",

  // Answered, with no reply of its own
  steered: ({ messageId }: { messageId: string }) => `It steered message ${messageId}.`,
  "reported-in": ({ messageId }: { messageId: string }) =>
    `The rest of its answer is in the reply to message ${messageId}.`,
  "answered-question": ({ agent }: { agent: string }) => `It answered a question of ${agent}.`,
  "nothing-to-say": () => "The agent had nothing to say.",
  dismissed: () => "An attached session dismissed it without a reply.",

  // Stopped
  stopped: () => "Stopped on request.",
  cancelled: () => "Cancelled on request.",
  "agent-removed": () => "The agent was removed.",
  "thread-deleted": () => "The thread was deleted.",
  "access-ended": () => "Whoever it was for may no longer use this agent here.",

  // Failed
  refused: () =>
    "Claude's safeguards refused this message, or something that the agent read for it. That has been taken out of the session. If other messages are refused too, send `/new`.",
  filtered: () => "The API's content filter blocked the answer, as it does long quotations. Ask in another way.",
  "too-large": () =>
    "The message, or what the agent read for it, is too large for the model. Send less, or attach it as a file.",
  rejected: ({ detail }: Detail) => `The model's server rejected the request (${detail}).`,
  endless: () => "The answer kept reaching the model's limit on length. Ask for it in parts.",
  "server-keeps-failing": ({ detail }: Detail) =>
    `The model's server keeps failing on this message, and answers others (${detail}). Try \`/new\`.`,
  "bad-model": ({ model, credential, detail }: Credential & Detail & { model: string }) =>
    `The model's server does not offer ${model} to the credential ${credential} (${detail}). Correct the agent's "model".`,
  "keeps-crashing": ({ detail }: Detail) => `Claude Code kept crashing (${detail}).`,
  "no-session": () => "Claude Code could not begin a session.",
  "cannot-compact": ({ detail }: Detail) => `The session cannot be compacted: ${detail}.`,
  deadline: (): Wording => [
    "The turn ran past its time limit.",
    "Raise it with `tandem settings turnTimeoutSeconds SECONDS`.",
  ],
  cap: ({ cap, limit }: PassedCap): Wording => [
    `The agent was stopped, because ${CAP_CAUSES[cap](limit.toLocaleString("en"))}.`,
    cap === "minFreeDiskMb"
      ? "Free some space: `tandem usage --disk` shows what takes it."
      : `Raise the cap with \`tandem settings ${cap} NUMBER\`.`,
  ],
  "chain-cap": ({ cap }: { cap: string }): Wording => [
    `The work on one message reached its cap of ${cap}, so it ends here.`,
    "Write again to go on, or raise the cap with `tandem settings`.",
  ],
  "channel-gone": ({ channel }: { channel: string }) => `The agent or channel ${channel} no longer exists.`,
  "tandem-failed": ({ attempts }: { attempts: number }) =>
    `Tandem crashed or failed ${attempts} times while working on this message. Its log has the cause.`,

  /** Stored by release 0.1.0, which had sentences alone. */
  other: ({ detail }: Detail) => detail,
};

type Code = keyof typeof WORDINGS;
type DataOf<C extends Code> = Parameters<(typeof WORDINGS)[C]> extends [infer Data] ? Data : unknown;

/** With `retry`, the reason ended an attempt, and there will be another. */
export type Reason = { [C in Code]: { code: C } & DataOf<C> }[Code] & { retry?: "here" | "elsewhere" };

/** These blame the message itself, so a retry would only fail again. */
export const wouldFailAgain = ({ code }: Reason) => ["refused", "filtered", "too-large", "rejected"].includes(code);

export const BEHIND: Reason = { code: "behind-message" };

export type StopCode = Extract<Code, "stopped" | "cancelled" | "agent-removed" | "thread-deleted" | "access-ended">;

const RETRY = { here: "It will be tried again.", elsewhere: "It will be tried on another node." };

function sentencesOf(reason: Reason): string[] {
  // The compiler cannot see that a code's wording takes that same code's data.
  const word = WORDINGS[reason.code] as (data: Reason) => Wording;
  return [word(reason), reason.retry ? RETRY[reason.retry] : []].flat();
}

/** For a shell, a chat or a note. */
export const wordReason = (reason: Reason): string => sentencesOf(reason).join(" ");

/** For someone who has no shell here: the reason without the command that mends it. */
export const causeOf = (reason: Reason): string => sentencesOf(reason)[0] ?? "";

export const Why = z
  .object({
    code: z.string().describe("Stays the same whatever the wording."),
    cause: z.string().describe("The reason without the command that mends it."),
    wouldFailAgain: z.literal(true).optional().describe("The message itself is the cause, so a retry cannot help."),
    data: z.record(z.string(), z.unknown()).optional().describe("What the code is about, such as a number or a name."),
  })
  .describe("The reason, for a program or a screen.");

/** A stored reason, as the API shows it. */
export function describeReason(json: string | null): { reason?: string; why?: z.infer<typeof Why> } {
  if (json === null) return {};
  const reason: Reason = JSON.parse(json);
  const { code, ...data } = reason;
  const why = {
    code,
    cause: causeOf(reason),
    ...(wouldFailAgain(reason) && { wouldFailAgain: true as const }),
    ...(Object.keys(data).length > 0 && { data }),
  };
  return { reason: wordReason(reason), why };
}

export function loginCommand(credentialName: string): string {
  return credentialName === OPERATOR ? "`tandem login`" : `\`tandem login --name ${credentialName}\``;
}

export const assignAdvice = (channel: string) =>
  `Assign another in Config, or with \`tandem channel add ${channel} --agent NAME\`.`;
