import "./log.css";
import { useState } from "react";
import { describeDetails } from "../../../../src/core/log.ts";
import { useApi } from "../../api/hooks.ts";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";

const LEVELS = { info: "Everything", warn: "Warnings and errors", error: "Errors" };
const TONES = { info: "plain", warn: "warn", error: "bad" } as const;
const SHOWN = 200;

export function Log() {
  const [level, setLevel] = useState<keyof typeof LEVELS>("warn");
  const log = useApi("/api/logs", { query: { level, limit: SHOWN }, refetchInterval: 10_000 });
  const choice = (
    <select aria-label="What to show" value={level} onChange={({ target }) => setLevel(target.value as typeof level)}>
      {Object.entries(LEVELS).map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
  return (
    <Card anchor="log" title="Log" actions={choice}>
      <p className="soft">Up to {SHOWN} entries, the latest first. They hold no secrets and no one’s messages.</p>
      <Loaded query={log}>
        {({ entries }) => (
          // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it.
          <div className="log" role="log" aria-live="off" aria-label="Entries" tabIndex={0}>
            <Items empty="There are none.">
              {entries.toReversed().map(({ at, level, message, details }, place) => (
                <Item
                  key={place}
                  title={
                    <>
                      <Badge tone={TONES[level]}>{level}</Badge>
                      {message}
                    </>
                  }
                  actions={
                    <span className="soft small">
                      <Time at={at} />
                    </span>
                  }
                >
                  <span className="soft small">{describeDetails(details)}</span>
                </Item>
              ))}
            </Items>
          </div>
        )}
      </Loaded>
    </Card>
  );
}
