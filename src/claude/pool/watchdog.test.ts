import { expect, test, vi } from "vitest";
import { createWatchdog } from "./watchdog.ts";

const system = (subtype, fields = {}) => ({ type: "system", subtype, ...fields });
const requesting = system("status", { status: "requesting" });
const hook = (subtype) => system(subtype, { hook_name: "SessionStart:startup" });

test.each([
  ["a silent command", { said: [requesting, { type: "assistant" }] }, undefined],
  ["a slow model", { said: [requesting], hasCall: true }, undefined],
  ["a pause before the CLI repeats a call", { said: [requesting, system("api_retry")] }, undefined],
  ["a slow hook at the start", { said: [hook("hook_started")], isDeaf: true }, undefined],
  ["a frozen CLI with nothing to do", { isDeaf: true, isIdle: true }, undefined],
  ["a frozen CLI", { isDeaf: true }, [50, "Claude Code stopped responding"]],
  [
    "one whose call is open",
    { said: [requesting], hasCall: true, isDeaf: true },
    [50, "Claude Code stopped responding"],
  ],
  [
    "one after its hooks",
    { said: [hook("hook_started"), hook("hook_response")], isDeaf: true },
    [50, expect.any(String)],
  ],
  ["one that loads 100 MB", { isDeaf: true, sessionBytes: 100 * 2 ** 20 }, [100, expect.any(String)]],
  ["a frozen relay", { said: [requesting] }, [50, expect.stringContaining("connection")]],
])("in an hour of %s", (_, { said = [], hasCall, isDeaf, isIdle, sessionBytes = 0 }, expected) => {
  using clock = new DisposableStack();
  clock.adopt(vi.useFakeTimers({ now: 0 }), () => vi.useRealTimers());
  const noticed = [];
  const watchdog = createWatchdog({
    sessionBytes,
    isNeeded: () => !isIdle,
    ping: () => isDeaf || setTimeout(watchdog.hear, 30_000, { type: "control_response" }),
    onFrozen: (what) => noticed.push([Date.now() / 1000, what]),
  });
  watchdog.start();
  said.forEach(watchdog.hear);
  if (hasCall) watchdog.modelCall();
  vi.advanceTimersByTime(3600_000);
  expect(noticed).toEqual(expected ? [expected] : []);
});
