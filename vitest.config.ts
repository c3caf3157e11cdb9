import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const soak = process.env.TANDEM_SOAK === "1";

// No test may come upon the developer's own credentials or state. The workers inherit this environment.
for (const name of Object.keys(process.env)) {
  if (/^(ANTHROPIC_|CLAUDE|TANDEM_|PARACHUTE_)/.test(name) && name !== "TANDEM_SOAK") delete process.env[name];
}

const shared = {
  // The limits only end a test that hangs: a busy machine must not fail a correct one.
  testTimeout: soak ? 3_600_000 : 120_000,
  hookTimeout: 120_000,
  // Files share no state but their imports, and loading those again for each would take a tenth of the run.
  isolate: false,
  // The run is bound by the processor, so looking more often would only slow down what is waited for.
  expect: { poll: { timeout: 60_000, interval: 120 } },
};

const EVERY_TEST = ["src/**/*.test.ts", "test/**/*.test.ts"];
/** These use no database, or choose their own. */
const ONLY_ONCE = [
  "src/{agents,claude,sandbox,workspaces}/**",
  "test/{cluster-start,install,launcher,operations,setup}.test.ts",
  "test/**/cluster.test.ts",
  "test/contracts/{engine,store,vault,sandbox-*}.test.ts",
  "test/{faults,releases,workspaces}/**",
];

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...shared,
          name: "all",
          include: soak
            ? ["test/{faults,workspaces}/**/*.test.ts", "test/contracts/{reach,sandbox-*}.test.ts"]
            : EVERY_TEST,
        },
      },
      {
        test: {
          ...shared,
          name: "postgres",
          env: { TEST_DATABASE: "postgres" },
          include: soak ? EVERY_TEST : ["test/turn.test.ts"],
          exclude: ONLY_ONCE,
        },
      },
    ],
    globalSetup: "test/support/global-setup.ts",
    // Most tests wait on other processes, so there is one more worker than there are cores. A percentage stops at 100.
    maxWorkers: availableParallelism() + 1,
  },
});
