import type { AgentSpec, Origin } from "../core/agent.ts";
import type { Prices } from "../core/prices.ts";
import { COST_FIELDS, dearerFields } from "./cost.ts";
import { defaultReach, isElevated, REACH_FIELDS, widenedFields } from "./reach.ts";

type Field = keyof AgentSpec;

const PROMPT_FIELDS = ["systemPrompt", "systemPromptMode"] as const;
const GRANTED_FIELDS = [...REACH_FIELDS, ...COST_FIELDS, "backend", "sharedSecrets"] as const;

/** A change that waits for the owner. */
export interface PendingChange {
  field: Field;
  approved?: unknown;
  requested?: unknown;
}

export interface ConsentQuestion {
  /** What the note says now. */
  requested: AgentSpec;
  /** The fields that someone other than the owner wrote last. */
  foreign: ReadonlySet<string>;
  /** The most that the owner has granted this note, and what it serves. Absent for a new one. */
  approved?: AgentSpec;
  serving?: AgentSpec;
  /** Whether taking the requested name would hand over something: secrets, channels, another agent's history. */
  nameIsReserved: boolean;
  /** Whether the agent has secrets of its own, and whether there are any that name no agent. */
  hasSecrets: boolean;
  hasSharedSecrets: boolean;
  /** Those that the owner has set. */
  prices: Prices;
}

export interface Consent {
  approved: AgentSpec;
  /** Absent when the agent may not run at all yet. */
  serving?: AgentSpec;
  pending: PendingChange[];
}

/** Decides how much of a definition applies at once. The owner's own words do; anyone else's only if they widen nothing. */
export function decideConsent(question: ConsentQuestion): Consent {
  const { requested, foreign, serving, nameIsReserved, hasSecrets, hasSharedSecrets, prices } = question;
  const before = question.approved ?? { ...requested, ...blankGrant(requested) };
  const byOwner = (field: Field) => !foreign.has(field);

  let approved = withFields(before, requested, GRANTED_FIELDS.filter(byOwner));
  // An attached client follows the prompt outside any sandbox.
  const isAttached =
    question.approved !== undefined && [approved, requested].some(({ backend }) => backend === "attached");
  // Shared secrets that the owner has granted in so many words count even before there are any.
  const getsSecrets = hasSecrets || (approved.sharedSecrets && (hasSharedSecrets || byOwner("sharedSecrets")));
  // Judged by the grant, not by what serves: else one could narrow, change the prompt, and widen back.
  const guardsPrompt = getsSecrets || isAttached || isElevated(approved);
  approved = withFields(approved, requested, guardsPrompt ? PROMPT_FIELDS.filter(byOwner) : PROMPT_FIELDS);
  // Once someone else's prompt applies unreviewed, the agent loses its grant to shared secrets that are stored later.
  if (PROMPT_FIELDS.some((field) => !byOwner(field) && approved[field] !== before[field]))
    approved = { ...approved, sharedSecrets: false };

  const withheld: Field[] = [
    ...widenedFields(requested, approved),
    ...dearerFields(requested, approved, prices),
    ...(requested.sharedSecrets && !approved.sharedSecrets ? ["sharedSecrets" as const] : []),
    ...PROMPT_FIELDS.filter((field) => requested[field] !== approved[field]),
  ];
  const pending = withheld
    .filter((field) => field !== "sharedSecrets" || hasSharedSecrets)
    .map((field) => ({ field, approved: approved[field], requested: requested[field] }));
  const allowed = withFields(requested, approved, withheld);

  if (requested.name === serving?.name || byOwner("name") || !nameIsReserved) {
    return { approved, serving: allowed, pending };
  }
  return {
    approved,
    serving: serving && { ...allowed, name: serving.name },
    pending: [{ field: "name", approved: serving?.name, requested: requested.name }, ...pending],
  };
}

/** What would wait for the owner, if someone else had written all of `requested`. */
export function withheldFromOthers(question: Omit<ConsentQuestion, "foreign">): PendingChange[] {
  return decideConsent({ ...question, foreign: new Set(["name", ...PROMPT_FIELDS, ...GRANTED_FIELDS]) }).pending;
}

function blankGrant(origin: Origin): Partial<AgentSpec> {
  const unset = ["workspace", "setup", "gitAuthor", "worker", "dailyBudgetUsd", "tools", ...COST_FIELDS].map(
    (field) => [field, undefined],
  );
  return {
    ...Object.fromEntries(unset),
    ...defaultReach(origin),
    sharedSecrets: false,
    systemPrompt: "",
    systemPromptMode: "append",
  };
}

/** `base`, with `fields` as `source` has them. */
function withFields(base: AgentSpec, source: AgentSpec, fields: readonly Field[]): AgentSpec {
  return { ...base, ...Object.fromEntries(fields.map((field) => [field, source[field]])) };
}
