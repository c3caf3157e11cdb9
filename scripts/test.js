import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { provideNode } from "../bin/launcher/launch.js";
import { fail, say } from "../bin/launcher/report.js";
import { spawnTied } from "../bin/launcher/tied-process.js";
import { dieWithNpm, ROOT } from "./npm-script.js";
import { ensureBuild, writeApiTypes } from "./setup/build.js";
import { ensureDependencies } from "./setup/dependencies.js";
import { ensureForgePrograms } from "./setup/forge.js";
import { ensurePrograms } from "./setup/programs.js";
import { tally } from "./tally.js";

/** Each tool in node_modules/.bin, with its arguments. */
const CHECKS = [
  { tool: "biome", args: ["check", "--error-on-warnings"] },
  { tool: "tsc", args: [] },
  { tool: "tsc", args: ["--project", "web"] },
  { tool: "tsc", args: ["--project", "web/worker"] },
  { tool: "depcruise", args: ["src", "web", "bin", "scripts"] },
  { tool: "knip", args: ["--no-progress"] },
];

const soak = process.argv[2] === "--soak";
const onlyFiles = process.argv[2] === "--file";
const vitestArgs = process.argv.slice(soak || onlyFiles ? 3 : 2);
if (onlyFiles && vitestArgs.length === 0) fail("Name a test file, as in: npm run test:file -- test/turn.test.ts");

dieWithNpm();
for (const purpose of /** @type {const} */ (["test", "soak"]).slice(0, soak ? 2 : 1))
  if (!(await ensurePrograms(purpose).catch(fail))) fail("The tests cannot run without these programs.");
const node = await provideNode().catch(fail);
await ensureDependencies(ROOT, node).catch(fail);
if (soak) await ensureForgePrograms().catch(fail);

/** @type {string[]} */
const failedChecks = [];
// The tests build what they need themselves. This makes sure that all of it builds.
await ensureBuild(ROOT, node, onlyFiles ? [] : undefined).catch((error) => {
  say(error);
  failedChecks.push("build");
});
const [tests] = await Promise.all([runTests(), soak || onlyFiles || runChecks()]);

const failed = tests.failed + failedChecks.length;
if (failedChecks.length > 0) console.log(`Failed checks: ${failedChecks.join(", ")}`);
console.log(`${tests.passed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;

/** One at a time, beside the tests, which leave a processor idle now and then. */
async function runChecks() {
  await writeApiTypes(ROOT, node).catch((error) => {
    say(error);
    failedChecks.push("api-types");
  });
  for (const { tool, args } of CHECKS) if (!(await runTool(tool, args))) failedChecks.push(tool);
}

async function runTests() {
  const folder = mkdtempSync(join(tmpdir(), "tandem-report-"));
  const file = join(folder, "report.json");
  try {
    const reporters = ["--reporter=default", "--reporter=json", `--outputFile.json=${file}`];
    const succeeded = await runTool("vitest", ["run", ...reporters, ...vitestArgs]);
    return tally(existsSync(file) ? JSON.parse(readFileSync(file, "utf8")).testResults : [], succeeded);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * @param {string} tool
 * @param {string[]} args
 * @returns {Promise<boolean>} Whether it succeeded.
 */
async function runTool(tool, args) {
  console.log(`== ${[tool, ...args].slice(0, 3).join(" ")}`);
  const { exited } = spawnTied(node, [join(ROOT, "node_modules/.bin", tool), ...args], {
    cwd: ROOT,
    env: { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH, TANDEM_SOAK: soak ? "1" : undefined },
    stdio: ["ignore", "inherit", "inherit"],
  });
  return (await exited).code === 0;
}
