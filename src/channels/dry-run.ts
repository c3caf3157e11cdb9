import { hasLostAgent, requireChannel } from "../agents/routing.ts";
import { checkSessions } from "../attached/presence.ts";
import type { Finding } from "../core/finding.ts";
import { checkCredential } from "../credentials/check.ts";
import type { Credentials } from "../credentials/credentials.ts";
import { type Db, transact } from "../db/database.ts";
import type { Holds } from "../turns/holds.ts";
import { createPreflight } from "../turns/preflight.ts";

/** Says what would become of a person's message on a channel, without sending one or spending anything. */
export async function testChannel(
  { db, credentials, holds }: { db: Db; credentials: Credentials; holds: Holds },
  channel: string,
): Promise<Finding[]> {
  const { agent, answerChannel } = await requireChannel(db, channel);
  // The channel's own status tells of that.
  if (await hasLostAgent(db, channel)) return [];
  const probe = { origin_id: "", channel };
  const verdict = await transact(db, (tx) => createPreflight({ credentials, holds })(tx, probe));

  const elsewhere = answerChannel === channel ? "" : ` It may only read here, so it replies in ${answerChannel}.`;
  const findings: Finding[] = agent
    ? [{ check: "agent", status: "ok", detail: `${agent.name} answers.${elsewhere}` }]
    : [];
  if ("agent" in verdict) {
    const { credentialName } = verdict;
    return [
      ...findings,
      { check: "message", status: "ok", detail: "No hold or budget is in the way of a message." },
      await checkCredential(await credentials.named(credentialName), credentialName),
    ];
  }
  if ("forSession" in verdict) return [...findings, await checkSessions(db, channel)];
  const detail =
    "hold" in verdict
      ? `A message would be held. ${verdict.hold.reason}`
      : `A message would fail. ${"capped" in verdict ? verdict.capped : verdict.impossible}`;
  return [...findings, { check: "message", status: "fail", detail }];
}
