import { blamesContent, type TurnFailure } from "../core/ports/turn.ts";
import { localTime } from "../core/text.ts";
import { loginCommand } from "../credentials/credentials.ts";
import { backoffMs } from "../queue/lanes.ts";

/** For passing faults. With the pauses between them, about half a minute. */
const MAX_ATTEMPTS = 5;
/** Attempts that got a server error although other turns on that model had just succeeded. */
const MAX_LONE_ERRORS = 3;

/** What a hold is on: all work on the credential, one model's limit or outage, or the agent's sandbox. */
export type Culprit = "credential" | "limit" | "outage" | "sandbox";

export type Recovery =
  | { action: "retry"; afterMs: number; reason: string }
  | { action: "hold"; on: Culprit; reason: string; until?: Date }
  | { action: "new-session"; why: string }
  | { action: "fail"; reason: string };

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
  const { faults, resumed, credentialName, model, hasFallback, isOutageKnown, followsRefusal } = circumstances;
  const retry = (reason: string): Recovery => ({ action: "retry", afterMs: backoffMs(faults), reason });
  const retryOr = (lastResort: Recovery, reason: string) => (faults + 1 < MAX_ATTEMPTS ? retry(reason) : lastResort);
  const fail = (reason: string): Recovery => ({ action: "fail", reason });
  const hold = (on: Culprit, reason: string, until?: Date): Recovery => ({ action: "hold", on, reason, until });
  const newSessionOr = (lastResort: Recovery, why: string): Recovery =>
    resumed ? { action: "new-session", why } : lastResort;
  const credential = `the credential ${credentialName}`;
  const login = loginCommand(credentialName);
  const said = "detail" in failure ? failure.detail.replace(/\.$/, "") : "";

  switch (failure.kind) {
    case "interrupted":
      return { action: "retry", afterMs: 0, reason: "The turn was interrupted." };

    case "credential":
      return hold("credential", `The model's server refuses ${credential} (${said}). Replace it with ${login}.`);
    case "no-credit":
      return hold("credential", `The account of ${credential} has no credit left. Add some in its billing settings.`);
    case "spend-limit":
      return hold(
        "credential",
        `The account of ${credential} has reached its spend limit (${said}). Raise the limit in the Anthropic Console, or wait.`,
      );
    case "disabled":
      return hold(
        "credential",
        `The organisation that owns ${credential} has been disabled. Ask Anthropic's support, or store another one's key with ${login}.`,
      );
    case "not-allowed":
      return hold(
        "credential",
        "The model's server does not take requests from this machine's network, whatever the key. Check its country, VPN or proxy.",
      );
    case "usage-limit": {
      const { isShared, resetsAt } = failure;
      const on = isShared ? "credential" : "limit";
      const reason = `The usage limit of ${credential} is reached${isShared ? "" : ` for ${model}`}.`;
      if (resetsAt) return hold(on, `${reason} It resets at ${localTime(resetsAt)}.`, resetsAt);
      return hasFallback && !isShared ? hold(on, reason) : retryOr(hold(on, reason), reason);
    }

    case "unreachable": {
      const reason = "The model's server cannot be reached.";
      const fix = "Check the network, and the address that `tandem doctor` shows.";
      return retryOr(hold("credential", `${reason} ${fix}`), reason);
    }
    case "overloaded":
    case "server-error": {
      if (failure.kind === "server-error" && !isOutageKnown && faults + 1 >= MAX_ATTEMPTS + MAX_LONE_ERRORS)
        return fail(`The model's server keeps failing on this message, and answers others (${said}). Try \`/new\`.`);
      // The words stay the same from one error to the next, so that a chat is told once.
      const outage = hold("outage", `The model's server is overloaded or down for ${model}.`);
      return hasFallback || isOutageKnown ? outage : retryOr(outage, `The model's server failed (${said}).`);
    }

    case "refusal": {
      const refused = fail(
        "Claude's safeguards refused this message, or something that the agent read for it. That has been taken out of the session. If other messages are refused too, send `/new`.",
      );
      return followsRefusal ? newSessionOr(refused, "Claude's safeguards refused every message in it") : refused;
    }
    case "filtered":
      return fail("The API's content filter blocked the answer, as it does long quotations. Ask in another way.");
    case "endless":
      return fail("The answer kept reaching the model's limit on length. Ask for it in parts.");
    case "too-long":
      return newSessionOr(
        fail(
          "The message, or what the agent read for it, is too large for the model. Send less, or attach it as a file.",
        ),
        "it had grown too long",
      );
    case "rejected": {
      const reason = `The model's server rejected the request (${said}).`;
      return faults === 0 ? retry(reason) : newSessionOr(fail(reason), "the model's server no longer accepted it");
    }
    case "bad-model":
      return fail(
        `The model's server does not offer ${model} to ${credential} (${said}). Correct the agent's "model".`,
      );

    case "sandbox":
      return hold("sandbox", failure.detail);
    case "cannot-start":
    case "crashed": {
      const crashed = retryOr(fail(`Claude Code kept crashing (${said}).`), "Claude Code crashed.");
      // A transcript that the CLI cannot load kills it at every start, so the last attempts go without.
      const isLoadSuspect = failure.kind === "cannot-start" && faults + 2 >= MAX_ATTEMPTS;
      return isLoadSuspect ? newSessionOr(crashed, "Claude Code could not resume it") : crashed;
    }
    case "session-missing":
      return newSessionOr(fail("Claude Code could not begin a session."), SESSION_LOST);
    case "deadline":
      return fail("The turn ran past its time limit. Raise it with `tandem settings turnTimeoutSeconds SECONDS`.");
  }
}

/** Whether the transcript of a failed attempt may be gone on from. */
export function leavesSoundTranscript(failure: TurnFailure): boolean {
  return !blamesContent(failure) && !["cannot-start", "crashed", "session-missing"].includes(failure.kind);
}
