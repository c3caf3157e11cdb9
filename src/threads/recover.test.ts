import { expect, test } from "vitest";
import { recover } from "./recover.ts";

/** What is done about the same failure, attempt after attempt, until it is something other than a retry. */
function course(failure, { resumed = false, faults = 0 } = {}) {
  const recovery = recover({ detail: "why", ...failure }, { faults, resumed, credentialName: "operator" });
  if (recovery.action === "retry") return [recovery.afterMs, ...course(failure, { resumed, faults: faults + 1 })];
  return recovery.action === "new-session" ? ["new-session", ...course(failure, { faults })] : [recovery.action];
}

test.each([
  [{ kind: "overloaded" }, [1000, 2000, 4000, 8000, "fail"]],
  [{ kind: "unreachable" }, [1000, 2000, 4000, 8000, "hold"]],
  [{ kind: "usage-limit" }, [1000, 2000, 4000, 8000, "hold"]],
  [{ kind: "usage-limit", resetsAt: new Date() }, ["hold"]],
  [{ kind: "credential" }, ["hold"]],
  [{ kind: "sandbox" }, ["hold"]],
  [{ kind: "crashed" }, [1000, 2000, 4000, "new-session", 8000, "fail"]],
  [{ kind: "too-long" }, ["new-session", "fail"]],
  [{ kind: "rejected" }, ["new-session", "fail"]],
  [{ kind: "session-missing" }, ["new-session", "fail"]],
  [{ kind: "deadline" }, ["fail"]],
])("%j in a resumed session leads to %j", (failure, expected) => {
  expect(course(failure, { resumed: true })).toEqual(expected);
});
