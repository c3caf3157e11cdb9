import { existsSync, readdirSync, readFileSync } from "node:fs";
import { descendantsOf } from "../support/processes.ts";

// What processes use, as Linux's /proc tells it.

function memoryField(pid, name) {
  try {
    return 1024 * Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
  } catch {
    return 0;
  }
}

export const residentBytes = (pid) => memoryField(pid, "VmRSS");

export const withDescendants = (pid) => [pid, ...descendantsOf(pid).map((child) => child.pid)];

export const residentBytesBelow = (pid) => withDescendants(pid).reduce((sum, one) => sum + residentBytes(one), 0);

/** A process's memory, with each shared page divided among those who have it, anywhere on the machine. */
export function proportionalBytes(pid, field = "Pss") {
  return (
    1024 * Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))[1])
  );
}

export const descriptors = (pid) => readdirSync(`/proc/${pid}/fd`).length;

/** Milliseconds on a processor so far, in all its threads. Zero for a process that has just ended. */
export function processorMs(pid) {
  const ofThread = (id) => Number(readFileSync(`/proc/${pid}/task/${id}/schedstat`, "utf8").split(" ")[0]) / 1e6;
  try {
    return readdirSync(`/proc/${pid}/task`).reduce((sum, id) => sum + ofThread(id), 0);
  } catch (error) {
    if (!["ENOENT", "ESRCH"].includes(error.code)) throw error;
    // It may be only one of its threads that has ended.
    return existsSync(`/proc/${pid}`) ? processorMs(pid) : 0;
  }
}

/** The highest that each figure of `read` comes while `work` runs. */
export async function peakDuring(work, read) {
  const peak = read();
  const sample = () => Object.entries(read()).map(([name, value]) => (peak[name] = Math.max(peak[name], value)));
  using _timer = setInterval(sample, 100);
  await work();
  sample();
  return peak;
}
