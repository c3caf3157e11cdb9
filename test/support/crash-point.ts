import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";

// Loaded into a daemon with --import. Once a test writes `{steps, before}` to ~/crash-point.json, the daemon kills
// itself at that many durable writes from then, just before or just after the write.

const orders = join(process.env.HOME, "crash-point.json");
const prepare = Database.prototype.prepare;
let plan: { steps: number; before: boolean } | undefined;

Database.prototype.prepare = function (sql) {
  const statement = prepare.call(this, sql);
  const isDurable = this.inTransaction ? sql === "commit" : /^(insert|update|delete)/.test(sql);
  if (!isDurable) return statement;
  if (existsSync(orders)) {
    plan = JSON.parse(readFileSync(orders, "utf8"));
    rmSync(orders);
  }
  if (!plan || --plan.steps > 0) return statement;
  if (!plan.before) {
    for (const method of ["run", "all"]) {
      const execute = statement[method].bind(statement);
      statement[method] = (...values) => execute(...values) && process.kill(process.pid, "SIGKILL");
    }
    return statement;
  }
  process.kill(process.pid, "SIGKILL");
};
