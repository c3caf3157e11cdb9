import type { Usage } from "../../../../src/core/message.ts";
import { formatCost } from "../../ui/format.tsx";

export type SpendRow = Usage & { day: string; agent: string };

export const DAYS = 14;
/** As many as the stylesheet has colours for. The agents that spent least share the last. */
const SERIES = 5;
const OTHERS = "all others";
const DAY_MS = 24 * 3600_000;

const total = (rows: SpendRow[]) => rows.reduce((sum, row) => sum + row.costUsd, 0);
const dayName = (day: string) =>
  new Date(day).toLocaleDateString(undefined, { day: "numeric", month: "short", timeZone: "UTC" });
const percent = (share: number) => `${share * 100}%`;

/** Stacked bars of the last days' spend, with the same figures as a table. */
export function SpendChart({ usage, today }: { usage: SpendRow[]; today: string }) {
  const days = Array.from({ length: DAYS }, (_, index) =>
    new Date(Date.parse(today) - (DAYS - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
  const on = (day: string, rows = usage) => total(rows.filter((row) => row.day === day));
  const series = seriesOf(usage);
  const highest = Math.max(...days.map((day) => on(day)));
  const summary = `${formatCost(on(today))} today, ${formatCost(total(usage))} in ${DAYS} days`;

  return (
    <div className="spend">
      <p className="spend-summary">{summary}</p>
      <svg role="img" aria-label={`Bar chart of spend by day: ${summary}. The table below has the figures.`}>
        <text x="0" y="12">
          {formatCost(highest)}
        </text>
        <line x1="0" x2="100%" y1="18" y2="18" strokeDasharray="2 4" />
        <svg y="18" height="120" aria-hidden="true">
          {days.flatMap((day, column) => {
            let stacked = 0;
            return series.map(({ name, rows }, index) => {
              const share = on(day, rows) / highest;
              if (!share) return null;
              stacked += share;
              return (
                <rect
                  key={`${day} ${name}`}
                  className={`series-${index}`}
                  x={percent((column + 0.15) / DAYS)}
                  y={percent(1 - stacked)}
                  width={percent(0.7 / DAYS)}
                  height={percent(share)}
                >
                  <title>{`${dayName(day)}, ${name}: ${formatCost(on(day, rows))}`}</title>
                </rect>
              );
            });
          })}
        </svg>
        <line x1="0" x2="100%" y1="138" y2="138" />
        <text x="0" y="156">
          {dayName(days[0] ?? today)}
        </text>
        <text x="100%" y="156" textAnchor="end">
          Today
        </text>
      </svg>
      <ul className="spend-legend">
        {series.map(({ name, rows }, index) => (
          <li key={name}>
            <span className={`swatch series-${index}`} /> {name} <span className="soft">{formatCost(total(rows))}</span>
          </li>
        ))}
      </ul>
      <details>
        <summary>Show the figures</summary>
        <table>
          <thead>
            <tr>
              <th scope="col">Day</th>
              <th scope="col">Agent</th>
              <th scope="col">Tokens</th>
              <th scope="col">Cost</th>
            </tr>
          </thead>
          <tbody>
            {usage.map((row) => (
              <tr key={`${row.day} ${row.agent}`}>
                <td>{dayName(row.day)}</td>
                <td>{row.agent}</td>
                <td>{(row.inputTokens + row.outputTokens).toLocaleString()}</td>
                <td>{formatCost(row.costUsd)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </details>
    </div>
  );
}

function seriesOf(usage: SpendRow[]): { name: string; rows: SpendRow[] }[] {
  const all = [...new Set(usage.map(({ agent }) => agent))]
    .map((name) => ({ name, rows: usage.filter(({ agent }) => agent === name) }))
    .sort((one, other) => total(other.rows) - total(one.rows));
  if (all.length <= SERIES) return all;
  return [...all.slice(0, SERIES - 1), { name: OTHERS, rows: all.slice(SERIES - 1).flatMap(({ rows }) => rows) }];
}
