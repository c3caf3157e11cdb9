import "./people.css";
import type { ListedPerson } from "../../../../src/core/person.ts";
import { formatCost } from "../../ui/format.tsx";

/** What someone has spent today, against their daily budget if they have one. */
export function Budget({ person: { name, spentTodayUsd: spent, dailyBudgetUsd: budget } }: { person: ListedPerson }) {
  if (budget === undefined) return <p className="soft small">{formatCost(spent)} today, with no daily budget.</p>;
  const isSpent = spent >= budget;
  return (
    <div className="budget">
      <p className="soft small">
        {formatCost(spent)} of {formatCost(budget)} today.{isSpent && " Messages wait until midnight."}
      </p>
      <progress
        className={isSpent ? "spent" : undefined}
        aria-label={`Today’s budget of ${name}`}
        value={isSpent ? 1 : spent / budget}
      />
    </div>
  );
}
