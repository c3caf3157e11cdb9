import { dearerFields } from "../agents/cost.ts";
import { FIELDS } from "../agents/fields.ts";
import { type Agent, EFFORTS, effortOf } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import { hasPrice, LATEST_MODELS, type Prices } from "../core/prices.ts";
import { oneLine } from "../core/text.ts";
import type { Db, Row, Tx } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import { findPerson } from "../people/people.ts";
import type { Lanes } from "../queue/lanes.ts";
import { findThread, turnLane, updateThread } from "./rows.ts";

/** What the CLI's `Agent` tool takes as its `model`. */
const SUBAGENT_MODELS = [...LATEST_MODELS.keys(), "fable"];

const CHOOSABLE = ["model", "effort"] as const;
export type Choosable = (typeof CHOOSABLE)[number];

/** What a thread runs with in place of its agent's model and effort. */
type Choices = { [Field in Choosable]?: { value: NonNullable<Agent[Field]>; byOwner: boolean } };

export const choicesIn = ({ choices_json }: Pick<Row<"threads">, "choices_json">): Choices => JSON.parse(choices_json);

/** The agent as it runs in a thread. A member's choice lapses while it costs more than the definition's. */
export async function withChoices(db: Db, agent: Agent, threadId?: string, audience?: string): Promise<Agent> {
  const thread = threadId === undefined ? undefined : await findThread(db, threadId);
  const choices = thread ? choicesIn(thread) : {};
  let chosen = agent;
  for (const field of CHOOSABLE) {
    const { value, byOwner } = choices[field] ?? {};
    if (value && (byOwner || !costsMore(agent, field, value, (await readSettings(db)).prices)))
      chosen = { ...chosen, [field]: value };
  }
  // A process may be started for an audience's thread before that opens.
  const whose = thread?.audience ?? audience;
  const isOwners = whose === undefined || (await findPerson(db, whose))?.role === "owner";
  return isOwners ? chosen : withoutDearerSubagents(chosen, (await readSettings(db)).prices);
}

/** Claude can name a model for a subagent, and does so for anyone who asks. */
function withoutDearerSubagents(agent: Agent, prices: Prices): Agent {
  const dearer = SUBAGENT_MODELS.filter((model) => costsMore(agent, "model", model, prices));
  return { ...agent, disallowedTools: [...agent.disallowedTools, ...dearer.map((model) => `Agent(model:${model})`)] };
}

interface Choosing {
  thread: Row<"threads">;
  agent: Agent | undefined;
  byOwner: boolean;
}

/** Sets a thread's model or effort from its next turn on, or with `default` goes back to the agent's. Changes nothing if it throws. */
export async function choose(
  tx: Tx,
  lanes: Lanes,
  { thread, agent, byOwner }: Choosing,
  asked: Partial<Record<Choosable, string>>,
): Promise<void> {
  if (agent?.backend !== "programmatic")
    throw new TandemError("conflict", "An attached session answers here, and chooses its own model and effort.");
  const { prices } = await readSettings(tx);
  const changes = CHOOSABLE.flatMap((field): [Choosable, object | undefined][] => {
    const word = asked[field]?.trim();
    if (word === undefined) return [];
    if (/^(default)?$/i.test(word)) return [[field, undefined]];
    const value = field === "model" ? readModel(word, agent, prices) : readEffort(word);
    if (byOwner || !costsMore(agent, field, value, prices)) return [[field, { value, byOwner }]];
    const usual = describeChoice(agent, field);
    const cause = `The ${field} ${value} can cost more than ${agent.name}'s own (${usual}), so only the owner can choose it`;
    throw new TandemError("forbidden", `${cause}. Choose a cheaper one, or default.`);
  });
  const choices_json = JSON.stringify({ ...choicesIn(thread), ...Object.fromEntries(changes) });
  await updateThread(tx, thread.id).set({ choices_json }).execute();
  // A message may be held for a limit that the new model does not have.
  await lanes.makeDue(tx, turnLane(thread.id));
}

const describeChoice = (agent: Agent, field: Choosable) =>
  field === "model" ? (agent.model ?? "the default model") : effortOf(agent);

const OPTIONS: Record<Choosable, string> = {
  model: `${[...LATEST_MODELS.keys()].join(", ")}, a model's full name, or default`,
  effort: `${EFFORTS.join(", ")}, or default`,
};

const costsMore = (agent: Agent, field: Choosable, value: string, prices: Prices) =>
  dearerFields({ ...agent, [field]: value }, agent, prices).includes(field);

function readModel(word: string, { model, fallbackModel }: Agent, prices: Prices): string {
  const name = FIELDS.model.safeParse(word).data;
  if (name && (hasPrice(name, prices) || [model, fallbackModel].includes(name))) return name;
  const fix = `Choose ${OPTIONS.model}. The owner adds a model by giving it a price`;
  throw new TandemError("invalid_request", `Tandem knows no model "${oneLine(word, 80)}". ${fix}.`);
}

function readEffort(word: string): string {
  const effort = FIELDS.effort.safeParse(word).data;
  if (effort) return effort;
  throw new TandemError("invalid_request", `There is no effort "${oneLine(word, 80)}". Choose ${OPTIONS.effort}.`);
}

/** Carries out `/model` or `/effort`, and says how the thread stands. */
export async function obeyChoice(tx: Tx, lanes: Lanes, choosing: Choosing, field: Choosable, word: string) {
  const { agent, thread } = choosing;
  try {
    await choose(tx, lanes, choosing, word ? { [field]: word } : {});
  } catch (error) {
    if (error instanceof TandemError) return error.message;
    throw error;
  }
  const now = agent && describeChoice(await withChoices(tx, agent, thread.id), field);
  return word
    ? `From its next turn, this thread's ${field} is ${now}.`
    : `This thread's ${field} is ${now}. To change it, add one of these to \`/${field}\`: ${OPTIONS[field]}.`;
}
