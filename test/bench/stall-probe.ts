// Loaded into a daemon with --import. On SIGUSR2 it prints the longest stall of the event loop since the last time,
// by the clock and by the main thread's processor time, which a busy machine does not inflate.

const TICK_MS = 5;

function now() {
  const { user, system } = process.threadCpuUsage();
  return { clockMs: performance.now(), processorMs: (user + system) / 1000 };
}

let last = now();
let longest = { clockMs: 0, processorMs: 0 };

function tick() {
  const [before, after] = [last, now()];
  for (const kind of Object.keys(longest)) longest[kind] = Math.max(longest[kind], after[kind] - before[kind]);
  last = after;
}

setInterval(tick, TICK_MS).unref();

process.on("SIGUSR2", () => {
  tick();
  console.log(`probe ${JSON.stringify(longest)}`);
  longest = { clockMs: 0, processorMs: 0 };
});
