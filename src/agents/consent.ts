import type { AgentSpec } from "../model/agent.ts";
import { defaultReach, isElevated, REACH_FIELDS, widenedFields } from "./reach.ts";

type Field = keyof AgentSpec;

const PROMPT_FIELDS = ["systemPrompt", "systemPromptMode"] as const;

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
  nameIsSpokenFor: boolean;
  hasSecrets: boolean;
}

export interface Consent {
  approved: AgentSpec;
  /** Absent when the agent may not run at all yet. */
  serving?: AgentSpec;
  pending: PendingChange[];
}

/** Decides how much of a definition applies at once. The owner's own words do; anyone else's only if they widen nothing. */
export function decideConsent(question: ConsentQuestion): Consent {
  const { requested, foreign, serving, nameIsSpokenFor, hasSecrets } = question;
  const before = question.approved ?? { ...requested, ...blankGrant(requested) };
  const byOwner = (field: Field) => !foreign.has(field);

  let approved = adopt(before, requested, [...REACH_FIELDS, "backend" as const].filter(byOwner));
  // An attached session follows the prompt outside any sandbox.
  const isAttached =
    question.approved !== undefined && [approved, requested].some(({ backend }) => backend === "attached");
  // Judged by the grant, not by what serves: else one could narrow, change the prompt, and widen back.
  const guardsPrompt = hasSecrets || isAttached || isElevated(approved);
  approved = adopt(approved, requested, guardsPrompt ? PROMPT_FIELDS.filter(byOwner) : PROMPT_FIELDS);

  const withheld: Field[] = [
    ...widenedFields(requested, approved),
    ...PROMPT_FIELDS.filter((field) => requested[field] !== approved[field]),
  ];
  const pending = withheld.map((field) => ({ field, approved: approved[field], requested: requested[field] }));
  const allowed = adopt(requested, approved, withheld);

  if (requested.name === serving?.name || byOwner("name") || !nameIsSpokenFor) {
    return { approved, serving: allowed, pending };
  }
  return {
    approved,
    serving: serving && { ...allowed, name: serving.name },
    pending: [{ field: "name", approved: serving?.name, requested: requested.name }, ...pending],
  };
}

function blankGrant({ home }: AgentSpec) {
  const unset = { workspace: undefined, worker: undefined, dailyBudgetUsd: undefined, tools: undefined };
  return { ...unset, ...defaultReach(home), systemPrompt: "", systemPromptMode: "append" as const };
}

/** `base`, with `fields` as `source` has them. */
function adopt(base: AgentSpec, source: AgentSpec, fields: readonly Field[]): AgentSpec {
  return { ...base, ...Object.fromEntries(fields.map((field) => [field, source[field]])) };
}
