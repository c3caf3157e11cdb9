import { type AgentSpec, contextLimitOf, EFFORTS, effortOf } from "../core/agent.ts";
import { costsNoMore, DEFAULT_MODEL, type Prices } from "../core/prices.ts";

/** The fields that set what a turn costs. The budget is among the fields of reach. */
export const COST_FIELDS = ["model", "fallbackModel", "effort", "contextTokens"] as const;

type Costs = Pick<AgentSpec, (typeof COST_FIELDS)[number]>;

/** The fields in which `asked` can cost more than `granted`. */
export function dearerFields(asked: Costs, granted: Costs, prices: Prices): (keyof Costs)[] {
  // The default model depends on the credential, which can change, so each of them must pass.
  const orDefaults = (model?: string) => (model ? [model] : Object.values(DEFAULT_MODEL));
  const isCovered = (model?: string, grant?: string) =>
    model === grant ||
    orDefaults(model).every((one) => orDefaults(grant).every((other) => costsNoMore(one, other, prices)));
  const { fallbackModel } = asked;
  const staysWithin = {
    model: isCovered(asked.model, granted.model),
    fallbackModel:
      fallbackModel === undefined ||
      isCovered(fallbackModel, granted.model) ||
      isCovered(fallbackModel, granted.fallbackModel ?? granted.model),
    effort: EFFORTS.indexOf(effortOf(asked)) <= EFFORTS.indexOf(effortOf(granted)),
    contextTokens: contextLimitOf(asked) <= contextLimitOf(granted),
  };
  return COST_FIELDS.filter((field) => !staysWithin[field]);
}
