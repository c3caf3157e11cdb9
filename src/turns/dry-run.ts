import { hasLostAgent, requireChannel } from "../agents/routing.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import type { Finding } from "../core/finding.ts";
import { wordReason } from "../core/reasons.ts";
import { checkCredential } from "../credentials/check.ts";
import type { Credentials } from "../credentials/credentials.ts";
import { type Db, transact } from "../db/database.ts";
import { ONE_MACHINE } from "./placement.ts";
import { createPreflight } from "./preflight.ts";

interface DryRunDeps {
  db: Db;
  credentials: Credentials;
  /** For a channel that is not answered with turns. */
  checkOtherResponder(channel: string): Promise<Finding>;
}

/** Says what would become of a person's message on a channel, without sending one or spending anything. */
export async function dryRun(
  { db, credentials, checkOtherResponder }: DryRunDeps,
  channel: string,
): Promise<Finding[]> {
  const { agent, answerChannel } = await requireChannel(db, channel);
  // The channel's own status tells of that.
  if (await hasLostAgent(db, channel)) return [];
  // Whichever machine is asked, the turn would run on the right one.
  const preflight = createPreflight({ credentials, placement: ONE_MACHINE });
  const verdict = await transact(db, (tx) =>
    preflight(tx, { origin_id: "", channel, audience: FIRST_OWNER, person: FIRST_OWNER }),
  );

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
  if ("reroute" in verdict) return [...findings, await checkOtherResponder(channel)];
  const detail =
    "hold" in verdict
      ? `A message would be held. ${wordReason(verdict.hold.reason)}`
      : `A message would fail. ${wordReason(verdict.fail)}`;
  return [...findings, { check: "message", status: "fail", detail }];
}
