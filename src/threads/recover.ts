import { loginCommand } from "../agents/credentials.ts";
import { localTime } from "../model/text.ts";
import type { TurnFailure } from "../model/turn.ts";
import { backoffMs } from "../queue/lanes.ts";

/** For passing faults. With the pauses between them, about half a minute. */
const MAX_ATTEMPTS = 5;

export type Recovery =
  | { action: "retry"; afterMs: number; reason: string }
  | { action: "hold"; on: "credential" | "sandbox"; reason: string; until?: Date }
  | { action: "new-session"; why: string }
  | { action: "fail"; reason: string };

export interface Circumstances {
  /** Passing faults that this message has met before. */
  faults: number;
  /** Whether the attempt resumed a session, which may be what is at fault. */
  resumed: boolean;
  credentialName: string;
}

export const SESSION_LOST = "its transcript was lost, or removed after a long silence";

/** What to do with a turn that did not produce a reply. */
export function recover(failure: TurnFailure, { faults, resumed, credentialName }: Circumstances): Recovery {
  const retryOr = (lastResort: Recovery, reason: string): Recovery =>
    faults + 1 < MAX_ATTEMPTS ? { action: "retry", afterMs: backoffMs(faults), reason } : lastResort;
  const fail = (reason: string): Recovery => ({ action: "fail", reason });
  const hold = (reason: string, until?: Date): Recovery => ({ action: "hold", on: "credential", reason, until });

  switch (failure.kind) {
    case "interrupted":
      return { action: "retry", afterMs: 0, reason: "Tandem was stopping." };
    case "credential":
      return hold(
        `The model's server refuses the credential ${credentialName} (${failure.detail}). Replace it with ${loginCommand(credentialName)}.`,
      );
    case "usage-limit": {
      const reason = `The usage limit of the credential ${credentialName} is reached.`;
      if (!failure.resetsAt) return retryOr(hold(reason), reason);
      return hold(`${reason} It resets at ${localTime(failure.resetsAt)}.`, failure.resetsAt);
    }
    case "unreachable": {
      const reason = "The model's server cannot be reached.";
      return retryOr(hold(`${reason} Check the network, and the address that \`tandem doctor\` shows.`), reason);
    }
    case "overloaded":
      return retryOr(
        fail(`The model's server failed ${MAX_ATTEMPTS} times (${failure.detail}).`),
        "The model's server failed.",
      );
    case "sandbox":
      return { action: "hold", on: "sandbox", reason: failure.detail };
    case "crashed":
      // A transcript that the CLI cannot load kills it at every start, so the last attempt goes without.
      if (resumed && faults + 2 >= MAX_ATTEMPTS)
        return { action: "new-session", why: "Claude Code could not resume it" };
      return retryOr(fail(`Claude Code kept crashing (${failure.detail}).`), "Claude Code crashed.");
    case "session-missing":
      return resumed ? { action: "new-session", why: SESSION_LOST } : fail("Claude Code could not begin a session.");
    case "too-long":
      if (resumed) return { action: "new-session", why: "it had grown too long" };
      return fail(
        "The message, or what the agent read for it, is too large for the model. Send less, or attach it as a file.",
      );
    case "rejected":
      if (resumed) return { action: "new-session", why: "the model's server no longer accepted it" };
      return fail(`The model's server rejected the request (${failure.detail}).`);
    case "bad-model":
      return fail(`${failure.detail} Correct the agent's "model".`);
    case "deadline":
      return fail("The turn ran past its time limit. Raise it with `tandem settings turnTimeoutSeconds SECONDS`.");
  }
}

/** Whether the transcript of a failed attempt is sound, and may be gone on from. */
export function leavesSoundTranscript({ kind }: TurnFailure): boolean {
  return ["interrupted", "deadline", "credential", "usage-limit", "unreachable", "overloaded"].includes(kind);
}
