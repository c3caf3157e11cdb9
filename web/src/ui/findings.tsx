import { Link } from "@tanstack/react-router";
import type { Finding } from "../../../src/core/finding.ts";
import { Remark } from "./items.tsx";
import { cardFor, onScreen } from "./on-screen.ts";
import { OutsideLink } from "./outside-link.tsx";
import { Badge } from "./status.tsx";

const BADGES = {
  ok: <Badge tone="good">Fine</Badge>,
  warn: <Badge tone="warn">Warning</Badge>,
  fail: <Badge tone="bad">Problem</Badge>,
};

/** What a check found, with the fix for each fault. */
export function Findings({ findings }: { findings: Finding[] }) {
  return (
    <ul className="findings plain-list">
      {findings.map(({ check, status, detail, fix, link }) => (
        <li key={`${check} ${detail}`} className="finding">
          <span>{BADGES[status]}</span>
          <div>
            <Remark text={detail} /> {link && <OutsideLink {...link} />}
            {fix && onScreen(fix) && (
              <p className="soft">
                <Remark text={fix} />
              </p>
            )}
            <CardLink advice={`${fix} ${detail}`} />
          </div>
        </li>
      ))}
    </ul>
  );
}

/** Leads to where the command in some advice has its form. */
function CardLink({ advice }: { advice: string }) {
  const card = cardFor(advice);
  return (
    card && (
      <p>
        <Link className="button small" to="/config" hash={card.anchor}>
          Go to {card.title}
        </Link>
      </p>
    )
  );
}
