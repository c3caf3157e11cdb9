import { expect, test } from "vitest";
import { readConfig } from "./config.ts";

test("a state folder under its former variable stops the start, and is never taken for no install", () => {
  const former = { PARACHUTE_HOME: "/no/such/home", PARACHUTE_CHANNEL_STATE_DIR: "/srv/state" };
  expect(() => readConfig(former, {})).toThrow("to PARACHUTE_AGENT_STATE_DIR");
  expect(readConfig({ ...former, PARACHUTE_AGENT_STATE_DIR: "/srv/state" }, {}).dataDir).toBe("/srv/state/tandem");
});

test("previews need a wildcard address in another domain than the app's", () => {
  const env = { PARACHUTE_HOME: "/no/such/home", TANDEM_PUBLIC_URL: "https://tandem.example.com" };
  expect(readConfig(env, { previewUrl: "https://*.Example.net/" }).previewUrl.href).toBe("https://example.net/");
  expect(() => readConfig(env, { previewUrl: "https://example.net" })).toThrow("must be like https://*.example.net");
  expect(() => readConfig(env, { previewUrl: "https://*.dev.example.com" })).toThrow("another domain");
});
