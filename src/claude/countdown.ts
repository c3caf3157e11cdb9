/** A timer that can be paused. It starts running. */
export function startCountdown(ms: number, onEnd: () => void) {
  let left = ms;
  let running: { since: number; timer: NodeJS.Timeout } | undefined;

  function setPaused(paused: boolean): void {
    if (paused && running) {
      clearTimeout(running.timer);
      left -= performance.now() - running.since;
      running = undefined;
    } else if (!paused && !running) {
      running = { since: performance.now(), timer: setTimeout(onEnd, Math.max(0, left)) };
    }
  }

  /** Gives it the whole time again. A paused one stays paused. */
  function reset(): void {
    const wasPaused = !running;
    setPaused(true);
    left = ms;
    setPaused(wasPaused);
  }

  setPaused(false);
  return { setPaused, reset, [Symbol.dispose]: () => setPaused(true) };
}
