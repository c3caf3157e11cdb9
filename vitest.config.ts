import { defineConfig } from "vitest/config";

const soak = process.env.TANDEM_SOAK === "1";

// No test may come upon the developer's own credentials or state. The workers inherit this environment.
for (const name of Object.keys(process.env)) {
  if (/^(ANTHROPIC_|CLAUDE|TANDEM_|PARACHUTE_)/.test(name) && name !== "TANDEM_SOAK") delete process.env[name];
}

export default defineConfig({
  test: {
    include: soak ? ["test/faults/**/*.test.ts"] : ["src/**/*.test.ts", "test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    // Most tests wait on other processes, so there are more workers than cores.
    maxWorkers: "150%",
    // These limits only end a test that hangs: a busy machine must not fail a correct one.
    testTimeout: soak ? 3_600_000 : 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 25 } },
  },
});
