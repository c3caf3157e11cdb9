import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isMainThread } from "node:worker_threads";

// Loaded into a daemon with --import. It moves that process's clocks by the offsets in ~/clock.json, and copies the
// file to ~/clock.applied when it has.

const orders = join(process.env.HOME, "clock.json");
let offsets = { wallMs: 0, runningMs: 0 };
let applied = "";

/** The timers of the local engine, which only look at the clock. They fire when time passes, so no test waits for one. */
const laneTimers = new Map<string, () => void>();

function apply() {
  const text = existsSync(orders) ? readFileSync(orders, "utf8") : applied;
  if (text === applied) return;
  const before = offsets;
  [offsets, applied] = [JSON.parse(text), text];
  if (offsets.runningMs > before.runningMs) for (const fire of [...laneTimers.values()]) fire();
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
  globalThis.setTimeout = new Proxy(setTimeout, {
    apply(real, _, [callback, ms, ...args]) {
      if (callback.name !== "advance") return real(callback, ms, ...args);
      const [lane] = args;
      const fire = () => laneTimers.delete(lane) && callback(...args);
      laneTimers.set(lane, fire);
      return real(fire, ms);
    },
  });
  apply();
  setInterval(apply, 50).unref();
}
