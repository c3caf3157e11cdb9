import { expect, test } from "vitest";
import { readConfig } from "./config.ts";

test("a state folder under its former variable stops the start, and is never taken for no install", () => {
  const former = { PARACHUTE_HOME: "/no/such/home", PARACHUTE_CHANNEL_STATE_DIR: "/srv/state" };
  expect(() => readConfig(former, {})).toThrow("to PARACHUTE_AGENT_STATE_DIR");
  expect(readConfig({ ...former, PARACHUTE_AGENT_STATE_DIR: "/srv/state" }, {}).dataDir).toBe("/srv/state/tandem");
});
