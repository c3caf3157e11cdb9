import type { ModelReceipt } from "../model/gateway.ts";
import { oneLine } from "../model/text.ts";
import type { TurnFailure } from "../model/turn.ts";
import type { Result } from "./output.ts";

/** What else was seen while the turn ran. */
export interface Evidence {
  /** The CLI's own name for the last API error. */
  errorName?: string;
  /** The last model call, as the gateway saw it. */
  lastCall?: ModelReceipt;
  /** From a subscription's rate limit event, in epoch milliseconds. */
  limitResetsAt?: number;
}

/** Why a result is an error. An API failure has `subtype: "success"` and its message where the reply would be. */
export function classify(result: Result, { errorName, lastCall, limitResetsAt }: Evidence): TurnFailure {
  const status = result.api_error_status ?? 0;
  const detail = oneLine(result.result || result.errors?.join(" ") || "no details", 240);

  if (result.startup_failure_reason === "resume_target_not_found") return { kind: "session-missing" };
  if (result.terminal_reason?.startsWith("aborted")) return { kind: "interrupted" };
  if (lastCall && lastCall.status === undefined && !lastCall.usage) return { kind: "unreachable", detail };
  if (status === 401 || status === 403 || errorName === "billing_error") return { kind: "credential", detail };
  if (status === 429) {
    const resetsAt = limitResetsAt ?? lastCall?.retryAt;
    return { kind: "usage-limit", resetsAt: resetsAt === undefined ? undefined : new Date(resetsAt) };
  }
  if (status === 413 || /too_long|blocking_limit/.test(`${result.api_error} ${result.terminal_reason}`)) {
    return { kind: "too-long", detail };
  }
  if (errorName === "model_not_found") return { kind: "bad-model", detail };
  if (status >= 400 && status < 500 && status !== 408) return { kind: "rejected", detail };
  if (result.terminal_reason === "api_error") return { kind: "overloaded", detail };
  return { kind: result.startup_failure_reason ? "crashed" : "rejected", detail };
}
