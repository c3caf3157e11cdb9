import type { ModelReceipt } from "../core/ports/gateway.ts";
import type { TurnFailure } from "../core/ports/turn.ts";
import { oneLine } from "../core/text.ts";
import type { Result } from "./output.ts";

/** The API gives these one status, mostly 400, and tells them apart by its words alone. */
const BY_WORDING = [
  [/content filtering policy/i, "filtered"],
  [/specified .*usage limits|spend(ing)? limit/i, "spend-limit"],
  [/credit balance/i, "no-credit"],
  [/organization has been disabled/i, "disabled"],
  [/^request not allowed/i, "not-allowed"],
] as const;

/** A subscription's windows that count all models together. Any other limit is on one model. */
const SHARED_LIMITS = /^(five_hour|seven_day|overage)$/;

/** An interrupted turn can end with no error and no text, and an API failure has `subtype: "success"`. */
export const hasFailed = (result: Result): boolean => result.is_error || wasInterrupted(result);

export const wasInterrupted = ({ terminal_reason }: Result): boolean => terminal_reason?.startsWith("aborted") ?? false;

/**
 * Why a turn has failed. `failedCalls` are its model calls that failed, as the gateway saw them. The cause is taken
 * from there, since the CLI's own wording blames the gateway's address or a variable that the owner never set.
 */
export function classify(result: Result, failedCalls: ModelReceipt[] = []): TurnFailure {
  if (result.startup_failure_reason === "resume_target_not_found") return { kind: "session-missing" };
  if (wasInterrupted(result)) return { kind: "interrupted" };
  if (result.stop_reason === "refusal") return { kind: "refusal" };
  if (result.api_error === "max_output_tokens") return { kind: "endless" };

  const status = result.api_error_status ?? 0;
  // A side call of the CLI's own may fail after the one that ends the turn.
  const call = failedCalls.findLast((one) => one.status === status) ?? failedCalls.at(-1) ?? {};
  // An error in the middle of a stream comes after the status 200.
  const said = call.status === (status || 200) ? call.error : undefined;
  const detail = oneLine(said ?? (status ? `status ${status}` : "its answer broke off"), 240);
  if (status === 413 || /too_long|blocking_limit/.test(`${result.api_error} ${result.terminal_reason}`))
    return { kind: "too-long" };
  if (result.terminal_reason !== "api_error") {
    const words = oneLine(result.result || result.errors?.join(" ") || "no details", 240);
    return { kind: result.startup_failure_reason ? "cannot-start" : "rejected", detail: words };
  }

  const [, kind] = BY_WORDING.find(([wording]) => wording.test(detail)) ?? [];
  if (kind) return { kind, detail };
  if (status === 502 && call.status === undefined) return { kind: "unreachable" };
  if (status === 401 || status === 403) return { kind: "credential", detail };
  if (status === 402) return { kind: "no-credit", detail };
  if (status === 404) return { kind: "bad-model", detail };
  if (status === 429) {
    const resetsAt = call.retryAt === undefined ? undefined : new Date(call.retryAt);
    return { kind: "usage-limit", resetsAt, isShared: SHARED_LIMITS.test(call.limit ?? "") };
  }
  if (status >= 400 && status < 500 && status !== 408) return { kind: "rejected", detail };
  return { kind: status === 500 ? "server-error" : "overloaded", detail };
}
