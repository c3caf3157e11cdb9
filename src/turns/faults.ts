import { type Inbound, loadThread, selectInbound, updateTurn } from "../conversations/rows.ts";
import type { TurnFailure, TurnOutcome } from "../core/ports/turn.ts";
import type { Tx } from "../db/database.ts";
import { isKnown } from "./holds.ts";
import type { Ready } from "./preflight.ts";
import { type Recovery, recover } from "./recover.ts";

/** How often a message has met each kind of failure. */
const faultsOf = ({ faults_json }: Inbound): Partial<Record<TurnFailure["kind"], number>> => JSON.parse(faults_json);

export const hasFaults = (inbound: Inbound): boolean => Object.keys(faultsOf(inbound)).length > 0;

export async function countFault(tx: Tx, inbound: Inbound, { kind }: TurnFailure): Promise<void> {
  const faults = faultsOf(inbound);
  const faults_json = JSON.stringify({ ...faults, [kind]: (faults[kind] ?? 0) + 1 });
  await updateTurn(tx, inbound.id).set({ faults_json }).execute();
}

/** Counts a failure against its message, and gathers what `recover` needs to know. */
export async function chooseRecovery(
  tx: Tx,
  inbound: Inbound,
  failure: TurnFailure,
  attempt: Ready & Pick<TurnOutcome, "usedTools"> & { resumed: boolean },
): Promise<Recovery> {
  const { credentialName, model, hasFallback, faultScopes, resumed, usedTools } = attempt;
  const faults = faultsOf(inbound)[failure.kind] ?? 0;
  const isOutageKnown =
    ["overloaded", "server-error"].includes(failure.kind) && (await isKnown(tx, faultScopes.outage));
  if (!isOutageKnown) await countFault(tx, inbound, failure);
  const followsRefusal = failure.kind === "refusal" && !usedTools && (await wasPreviousRefused(tx, inbound));
  return recover(failure, {
    faults,
    resumed,
    credentialName,
    model,
    hasFallback,
    isOutageKnown,
    followsRefusal,
  });
}

async function wasPreviousRefused(tx: Tx, { thread_id, seq }: Inbound): Promise<boolean> {
  const { recall_after } = await loadThread(tx, thread_id);
  const previous = await selectInbound(tx)
    .where("thread_id", "=", thread_id)
    .where((row) => row.between("seq", recall_after + 1, seq - 1))
    .where("state", "in", ["answered", "failed"])
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirst();
  return previous?.state === "failed" && faultsOf(previous).refusal !== undefined;
}
