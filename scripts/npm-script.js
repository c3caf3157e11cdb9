import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

/**
 * npm passes on SIGINT and SIGTERM, but any other death of its own leaves its script running. The scripts in
 * package.json start with `exec`, so npm is our parent, and a new parent means that it is gone.
 */
export function dieWithNpm() {
  const npm = process.ppid;
  setInterval(() => process.ppid === npm || process.kill(process.pid, "SIGKILL"), 250).unref();
}
