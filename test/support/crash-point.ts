import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { aroundStatements } from "./statements.ts";

// Loaded into a daemon with --import. Once a test writes `{steps, before}` to ~/crash-point.json, the daemon kills
// itself at that many commits from then, just before or just after the commit.

const orders = join(process.env.HOME, "crash-point.json");
let plan: { steps: number; before: boolean } | undefined;
const die = () => process.kill(process.pid, "SIGKILL");

/** Counts a commit that is about to be made, and says whether it is to be the last. */
function isLast() {
  if (existsSync(orders)) {
    plan = JSON.parse(readFileSync(orders, "utf8"));
    rmSync(orders);
  }
  if (!plan || --plan.steps > 0) return false;
  if (plan.before) die();
  return true;
}

aroundStatements(({ database, source }, execute) => {
  const commits = database.inTransaction ? source === "commit" : /^(insert|update|delete)/.test(source);
  if (!commits || !isLast()) return execute();
  execute();
  die();
});

if (process.env.TANDEM_DATABASE_URL) {
  const { prototype } = (await import("pg")).Client;
  const { query } = prototype;
  prototype.query = function (text, ...rest) {
    return text === "commit" && isLast() ? query.call(this, text).finally(die) : query.call(this, text, ...rest);
  };
}
