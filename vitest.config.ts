import { availableParallelism } from "node:os";
import { relative } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const soak = process.env.TANDEM_SOAK === "1";

// No test may come upon the developer's own credentials or state. The workers inherit this environment.
for (const name of Object.keys(process.env)) {
  if (/^(ANTHROPIC_|CLAUDE|TANDEM_|PARACHUTE_)/.test(name) && name !== "TANDEM_SOAK") delete process.env[name];
}

const shared = {
  // The limits only end a test that hangs: a busy machine must not fail a correct one.
  testTimeout: soak ? 3_600_000 : 300_000,
  hookTimeout: 120_000,
  // Files share no state but their imports, and loading those again for each would take a tenth of the run.
  isolate: false,
  execArgv: ["--min-semi-space-size=32", "--no-memory-reducer"],
  // The run is bound by the processor, so looking more often would only slow down what is waited for.
  expect: { poll: { timeout: 90_000, interval: 200 } },
};

const EVERY_TEST = ["src/**/*.test.ts", "test/**/*.test.ts"];
/** These use no database, or choose their own. */
const ONLY_ONCE = [
  "src/{agents,claude,sandbox,workspaces}/**",
  "test/{cluster-backup,cluster-start,folder-sync,install,launcher,operations,pgbouncer}.test.ts",
  "test/{sandbox-scripts,secrets,setup}.test.ts",
  "test/**/cluster.test.ts",
  "test/contracts/{engine,store,vault,sandbox-*}.test.ts",
  "test/{faults,releases,workspaces}/**",
  "test/people/{canaries,upgrade}.test.ts",
  "test/web/{nodes,repository}.test.ts",
];

/**
 * The longest files come first, so that none is left to run alone. The tests beside the code never wait, so they come
 * last, and fill the processors while the slow ones end.
 */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rankOf = ({ moduleId }: TestSpecification) =>
      [/^test\/(faults|people\/canaries|folder-sync|workspaces)/, /^test/, /^src/].findIndex((kind) =>
        kind.test(relative(import.meta.dirname, moduleId)),
      );
    return (await super.sort(files)).sort((one, other) => rankOf(one) - rankOf(other));
  }
}

/** Long runs, which only the soak has. In other files, `slowTest` marks them. */
const SLOW = [
  "test/faults/{cluster,kills,remote-vault,telegram,transports}.test.ts",
  "test/transports/agents.test.ts",
  "test/{disk,telegram/faults,warm-up,workspaces/exchange,workspaces/undo}.test.ts",
  "test/web/{agents,backup,chat-proxy,config,hub,log,mcp-servers,nodes,notes,oauth,people,repository}.test.ts",
  "test/web/{changes,conversations,fixes,own-setup,phone,preview,telegram,terminal,transfer,transports,vaults}.test.ts",
  "test/{clock,cluster-backup,cluster-start,examples,folder-sync,own-setup,preview,terminal-take-over}.test.ts",
];

const KILLS = "test/faults/kills.test.ts";

const SOAKS = [
  { name: "all", include: EVERY_TEST, exclude: [KILLS] },
  { name: "postgres", env: { TEST_DATABASE: "postgres" }, include: EVERY_TEST, exclude: ONLY_ONCE },
  // Its runs fill the processors by themselves, and tell nothing until they end.
  { name: "kills", include: [KILLS], maxConcurrency: 7, sequence: { groupOrder: 1 } },
];

export default defineConfig({
  test: {
    projects: (soak ? SOAKS : [{ name: "all", include: EVERY_TEST, exclude: SLOW }]).map((one) => ({
      test: { ...shared, ...one },
    })),
    globalSetup: "test/support/global-setup.ts",
    sequence: { sequencer: LongestFirst },
    // The run is bound by the processor. On two cores, eight workers take a sixth longer than four.
    maxWorkers: availableParallelism() + 2,
  },
});
