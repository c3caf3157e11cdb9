import { blamesContent, type TurnFailure } from "../core/ports/turn.ts";
import type { Reason } from "../core/reasons.ts";
import { backoffMs } from "../queue/lanes.ts";

/** How often a temporary fault is tried. With the pauses, that takes about half a minute. */
const MAX_ATTEMPTS = 5;
/** Attempts that got a server error although other turns on that model had just succeeded. */
const MAX_LONE_ERRORS = 3;

/** What a hold is on: all work on the credential, one model's limit or outage, or the agent's sandbox. */
export type Culprit = "credential" | "limit" | "outage" | "sandbox";

export type Recovery =
  | { action: "retry"; afterMs: number; reason: Reason }
  | { action: "hold"; on: Culprit; reason: Reason; until?: Date }
  | { action: "new-session"; why: string }
  | { action: "await-answer" }
  | { action: "fail"; reason: Reason };

export interface Circumstances {
  /** How often this message has met this kind of failure before, not counting the probes of a known outage. */
  faults: number;
  /** Whether the attempt resumed a session, which may be what is at fault. */
  resumed: boolean;
  credentialName: string;
  model: string;
  /** Whether the agent has a `fallbackModel` that this attempt did not use. */
  hasFallback: boolean;
  /** Whether the model was already known to be down. */
  isOutageKnown: boolean;
  /** Whether the message before this one was refused too, and this one was before any tool had run. */
  followsRefusal: boolean;
}

export const SESSION_LOST = "its transcript was lost, or removed after a long silence";

/**
 * What to do with a turn that did not produce a reply. A new session is only tried when the same fault has come twice
 * or more in the old one, and it takes the old one's place only if it succeeds.
 */
export function recover(failure: TurnFailure, circumstances: Circumstances): Recovery {
  const {
    faults,
    resumed,
    credentialName: credential,
    model,
    hasFallback,
    isOutageKnown,
    followsRefusal,
  } = circumstances;
  const retry = (reason: Reason): Recovery => ({ action: "retry", afterMs: backoffMs(faults), reason });
  const retryOr = (lastResort: Recovery, reason: Reason) => (faults + 1 < MAX_ATTEMPTS ? retry(reason) : lastResort);
  const fail = (reason: Reason): Recovery => ({ action: "fail", reason });
  const hold = (on: Culprit, reason: Reason, until?: Date): Recovery => ({ action: "hold", on, reason, until });
  const newSessionOr = (lastResort: Recovery, why: string): Recovery =>
    resumed ? { action: "new-session", why } : lastResort;
  const detail = "detail" in failure ? failure.detail.replace(/\.$/, "") : "";

  switch (failure.kind) {
    case "interrupted":
      if (failure.isParked) return { action: "await-answer" };
      return { action: "retry", afterMs: 0, reason: { code: "interrupted" } };

    case "credential":
      return hold("credential", { code: "credential-refused", credential, detail });
    case "no-credit":
    case "spend-limit":
      return hold("credential", { code: failure.kind, credential, detail });
    case "disabled":
      return hold("credential", { code: "account-disabled", credential });
    case "not-allowed":
      return hold("credential", { code: "network-refused" });
    case "usage-limit": {
      const { isShared, resetsAt } = failure;
      const limit = { credential, model: isShared ? undefined : model, resetsAt: resetsAt?.toISOString() };
      const reason: Reason = { code: "usage-limit", ...limit };
      const held = hold(isShared ? "credential" : "limit", reason, resetsAt);
      return resetsAt || (hasFallback && !isShared) ? held : retryOr(held, reason);
    }

    case "unreachable":
      return retryOr(hold("credential", { code: "unreachable" }), { code: "unreachable" });
    case "overloaded":
    case "server-error": {
      if (failure.kind === "server-error" && !isOutageKnown && faults + 1 >= MAX_ATTEMPTS + MAX_LONE_ERRORS)
        return fail({ code: "server-keeps-failing", detail });
      const outage = hold("outage", { code: "outage", model });
      return hasFallback || isOutageKnown ? outage : retryOr(outage, { code: "server-error", detail });
    }

    case "refusal": {
      const refused = fail({ code: "refused" });
      return followsRefusal ? newSessionOr(refused, "Claude's safeguards refused every message in it") : refused;
    }
    case "filtered":
    case "endless":
    case "deadline":
      return fail({ code: failure.kind });
    case "cap":
      return fail({ code: "cap", cap: failure.cap, limit: failure.limit });
    case "too-long":
      return newSessionOr(fail({ code: "too-large" }), "it had grown too long");
    case "rejected": {
      const reason: Reason = { code: "rejected", detail };
      return faults === 0 ? retry(reason) : newSessionOr(fail(reason), "the model's server no longer accepted it");
    }
    case "bad-model":
      return fail({ code: "bad-model", model, credential, detail });

    case "sandbox":
      return hold("sandbox", { code: "sandbox", detail: failure.detail });
    case "cannot-start":
    case "crashed": {
      const crashed = retryOr(fail({ code: "keeps-crashing", detail }), { code: "crashed" });
      // A transcript that the CLI cannot load kills it at every start, so the last attempts go without.
      const isLoadSuspect = failure.kind === "cannot-start" && faults + 2 >= MAX_ATTEMPTS;
      return isLoadSuspect ? newSessionOr(crashed, "Claude Code could not resume it") : crashed;
    }
    case "session-missing":
      return newSessionOr(fail({ code: "no-session" }), SESSION_LOST);
  }
}

/** Whether the transcript of a failed attempt may be gone on from. */
export function leavesSoundTranscript(failure: TurnFailure): boolean {
  return !blamesContent(failure) && !["cannot-start", "crashed", "session-missing"].includes(failure.kind);
}
