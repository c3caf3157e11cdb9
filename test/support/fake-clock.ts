import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isMainThread } from "node:worker_threads";

// Loaded into a daemon with --import. It moves that process's clocks by the offsets in ~/clock.json, and copies the
// file to ~/clock.applied when it has.

const orders = join(process.env.HOME, "clock.json");
let offsets = { wallMs: 0, runningMs: 0 };
let applied = "";

function apply() {
  const text = existsSync(orders) ? readFileSync(orders, "utf8") : applied;
  if (text === applied) return;
  [offsets, applied] = [JSON.parse(text), text];
  writeFileSync(join(process.env.HOME, "clock.applied"), text);
}

if (isMainThread) {
  const [RealDate, running] = [Date, performance.now.bind(performance)];
  const now = () => RealDate.now() + offsets.wallMs;
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [now()], newTarget),
    get: (target, name) => (name === "now" ? now : target[name]),
  });
  performance.now = () => running() + offsets.runningMs;
  apply();
  setInterval(apply, 50).unref();
}
