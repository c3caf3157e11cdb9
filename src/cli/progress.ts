import { remark } from "./console.ts";

const TERMINAL_MS = 100;
const LOG_MS = 5000;

/** Shows how far a long command has come: on a terminal as one line that goes at the end, else a line now and then. */
export function showProgress() {
  const { isTTY } = process.stderr;
  let shownAt = performance.now();
  const clear = () => void (isTTY && process.stderr.write("\r\x1b[K"));
  return {
    clear,
    update(line: string): void {
      if (performance.now() - shownAt < (isTTY ? TERMINAL_MS : LOG_MS)) return;
      shownAt = performance.now();
      if (isTTY) process.stderr.write(`\r${line}\x1b[K`);
      else remark(line);
    },
    [Symbol.dispose]: clear,
  };
}
