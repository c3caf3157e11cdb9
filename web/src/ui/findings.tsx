import { withoutShellCommands } from "../../../src/core/commands.ts";
import type { Finding } from "../../../src/core/finding.ts";
import { Remark } from "./items.tsx";
import { OutsideLink } from "./outside-link.tsx";
import { Badge } from "./status.tsx";

const BADGES = {
  ok: <Badge tone="good">Fine</Badge>,
  warn: <Badge tone="warn">Warning</Badge>,
  fail: <Badge tone="bad">Problem</Badge>,
};

/** What a check found, with the fix for each fault. With `hasButtons`, those beside it stand for the commands in a fix. */
export function Findings({ findings, hasButtons }: { findings: Finding[]; hasButtons?: boolean }) {
  return (
    <ul className="findings plain-list">
      {findings.map(({ check, status, detail, fix, link }) => (
        <li key={`${check} ${detail}`} className="finding">
          <span>{BADGES[status]}</span>
          <div>
            <Remark text={detail} /> {link && <OutsideLink {...link} />}
            {fix && (
              <p className="soft">
                <Remark text={hasButtons ? withoutShellCommands(fix) : fix} />
              </p>
            )}
          </div>
        </li>
      ))}
    </ul>
  );
}
