import { expect, test } from "vitest";
import { recover } from "./recover.ts";

const USUAL = {
  credentialName: "operator",
  model: "opus",
  hasFallback: false,
  isOutageKnown: false,
  followsRefusal: false,
};

/** What is done about the same failure, attempt after attempt, until it is held or has failed. */
function course(failure, circumstances) {
  const recovery = recover({ detail: "why", ...failure }, { ...USUAL, ...circumstances });
  const next = { ...circumstances, faults: circumstances.faults + 1 };
  if (recovery.action === "retry") return [recovery.afterMs, ...course(failure, next)];
  if (recovery.action === "new-session") return ["new-session", ...course(failure, { ...next, resumed: false })];
  return [recovery.action === "hold" ? `hold ${recovery.on}` : "fail"];
}

const PAUSES = [1000, 2000, 4000, 8000];

test.each([
  [{ kind: "overloaded" }, {}, [...PAUSES, "hold outage"]],
  [{ kind: "overloaded" }, { hasFallback: true }, ["hold outage"]],
  [{ kind: "overloaded" }, { isOutageKnown: true }, ["hold outage"]],
  [{ kind: "overloaded" }, { faults: 50 }, ["hold outage"]],
  [{ kind: "server-error" }, {}, [...PAUSES, "hold outage"]],
  [{ kind: "server-error" }, { faults: 7, isOutageKnown: true }, ["hold outage"]],
  [{ kind: "server-error" }, { faults: 7 }, ["fail"]],
  [{ kind: "unreachable" }, {}, [...PAUSES, "hold credential"]],
  [{ kind: "usage-limit" }, {}, [...PAUSES, "hold limit"]],
  [{ kind: "usage-limit", resetsAt: new Date() }, {}, ["hold limit"]],
  [{ kind: "usage-limit", resetsAt: new Date(), isShared: true }, {}, ["hold credential"]],
  [{ kind: "credential" }, {}, ["hold credential"]],
  [{ kind: "sandbox" }, {}, ["hold sandbox"]],
  [{ kind: "crashed" }, {}, [...PAUSES, "fail"]],
  [{ kind: "cannot-start" }, {}, [1000, 2000, 4000, "new-session", "fail"]],
  [{ kind: "too-long" }, {}, ["new-session", "fail"]],
  [{ kind: "rejected" }, {}, [1000, "new-session", "fail"]],
  [{ kind: "refusal" }, {}, ["fail"]],
  [{ kind: "refusal" }, { followsRefusal: true }, ["new-session", "fail"]],
  [{ kind: "filtered" }, {}, ["fail"]],
  [{ kind: "session-missing" }, {}, ["new-session", "fail"]],
  [{ kind: "deadline" }, {}, ["fail"]],
  [{ kind: "cap", cap: "maxSandboxMemoryMb", limit: 128 }, {}, ["fail"]],
])("%j in a resumed session, given %j, leads to %j", (failure, circumstances, expected) => {
  expect(course(failure, { resumed: true, faults: 0, ...circumstances })).toEqual(expected);
});
