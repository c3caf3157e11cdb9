import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import type { SandboxRequest } from "../../core/ports/sandbox.ts";
import { hostAddresses } from "../../gateway/addresses.ts";
import { judgeDestination } from "../../gateway/egress.ts";
import { type Child, startChild } from "../child.ts";
import { SCRIPTS } from "../scripts.ts";

export type RefusalWatcher = ReturnType<typeof createRefusalWatcher>;

/**
 * One refusals.pl serves all sandboxes with an open network, and runs while there is one. The returned function keeps
 * it running until a sandbox's `cleanup`, and gives the socket on which listen.pl sends it that sandbox's packet tap.
 */
export function createRefusalWatcher() {
  let current: { child: Child; users: number } | undefined;

  return (perl: string, cleanup: AsyncDisposableStack): Socket => {
    if (!current || current.child.pipe(0).destroyed)
      current = { child: startChild([perl, "-e", SCRIPTS.refusals, process.arch]), users: 0 };
    const watcher = current;
    watcher.users++;
    cleanup.defer(async () => {
      if (--watcher.users > 0) return;
      if (current === watcher) current = undefined;
      watcher.child.kill();
      await watcher.child.ended;
    });
    return watcher.child.pipe(0);
  };
}

/** Tells the turn of each attempt in a sandbox's report, unless `egress` allows it. */
export function reportRefusals(report: Socket, { confinement, gateway }: SandboxRequest): void {
  const own = hostAddresses();
  createInterface(report).on("line", (line) => {
    const [host = "", port] = line.split(" ");
    const verdict = judgeDestination(confinement, { host, port: Number(port) }, own);
    if (verdict !== "resolve" && "reason" in verdict) gateway.onRefused(verdict.target, verdict.reason);
  });
}
