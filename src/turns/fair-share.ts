/** Whom a turn is for. */
export interface Claim {
  person: string;
  agent: string;
  /** Also for what a program has sent, such as a webhook. */
  isJob: boolean;
}

/** When each person, and each agent for a person, last had a place. A higher number is later, and 0 is never. */
export type LastServed = (whose: Pick<Claim, "person"> & Partial<Claim>) => number;

/**
 * Chooses who gets a free place. `waiting` is in order of arrival.
 *
 * Jobs wait while any person does. Then it is the person who holds the fewest places, and of equals the one who has gone
 * without for longest. Among that person's agents, the same rule decides. So however much one has sent, another's turn
 * is the next to start.
 */
export function nextInLine<Waiting extends Claim>(
  waiting: Waiting[],
  holding: Claim[],
  lastServed: LastServed,
): Waiting | undefined {
  const people = waiting.filter(({ isJob }) => !isJob);
  const ranked = (people.length > 0 ? people : waiting).map((claim) => {
    const { person, agent } = claim;
    const held = holding.filter((one) => one.person === person);
    const heldByAgent = held.filter((one) => one.agent === agent);
    return { claim, rank: [held.length, lastServed({ person }), heldByAgent.length, lastServed({ person, agent })] };
  });
  const compare = (one: number[], other: number[]) => one.map((n, at) => n - (other[at] ?? 0)).find(Boolean) ?? 0;
  return ranked.sort((one, other) => compare(one.rank, other.rank))[0]?.claim;
}
