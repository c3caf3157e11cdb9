import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { aroundStatements } from "./statements.ts";

// Loaded into a daemon with --import. Once a test writes `{steps, before}` to ~/crash-point.json, the daemon kills
// itself at that many durable writes from then, just before or just after the write.

const orders = join(process.env.HOME, "crash-point.json");
let plan: { steps: number; before: boolean } | undefined;

aroundStatements(({ database, source }, execute) => {
  const isDurable = database.inTransaction ? source === "commit" : /^(insert|update|delete)/.test(source);
  if (!isDurable) return execute();
  if (existsSync(orders)) {
    plan = JSON.parse(readFileSync(orders, "utf8"));
    rmSync(orders);
  }
  if (!plan || --plan.steps > 0) return execute();
  if (!plan.before) execute();
  process.kill(process.pid, "SIGKILL");
});
