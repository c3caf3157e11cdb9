import { appendFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";

// Loaded into a daemon with --import. It writes each statement's text and SQLite's plan for it to ~/plans.jsonl.

const { prepare } = Database.prototype;

Database.prototype.prepare = function (text) {
  const statement = prepare.call(this, text);
  if (/^\s*(select|update|delete|insert|with)\b/.test(text)) {
    const values = text.match(/\?/g)?.map(() => null) ?? [];
    const plan = prepare.call(this, `explain query plan ${text}`).all(values);
    const line = JSON.stringify({ text, steps: plan.map(({ detail }) => detail) });
    appendFileSync(join(process.env.HOME, "plans.jsonl"), `${line}\n`);
  }
  return statement;
};
