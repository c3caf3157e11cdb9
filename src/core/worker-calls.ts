import { once } from "node:events";
import { join } from "node:path";
import { parentPort, Worker, workerData } from "node:worker_threads";
import { type ErrorCode, TandemError } from "./errors.ts";

type Functions = Record<string, (...args: never[]) => unknown>;
type Outcome = { result: unknown } | { refusal: [ErrorCode, string, Record<string, unknown>] };

/** Calls one of a worker's functions by its name. Arguments and results are copied. */
export type WorkerCall<Served extends Functions> = <Name extends keyof Served>(
  name: Name,
  ...args: Parameters<Served[Name]>
) => Promise<Awaited<ReturnType<Served[Name]>>>;

/** `entry` is one of the build's inputs. Each call starts a thread, so that an idle daemon pays for none. */
export function callsOf<Served extends Functions>(entry: string): WorkerCall<Served> {
  const file = join(import.meta.dirname, `../../dist/cli/${entry}.js`);
  return async (name, ...args) => {
    const [outcome] = await once(new Worker(file, { workerData: { name, args }, execArgv: [] }), "message");
    if ("refusal" in outcome) throw new TandemError(...(outcome.refusal as [ErrorCode, string]));
    return outcome.result;
  };
}

/** The worker's side. A `TandemError` would lose its class on the way, and any other error ends the thread. */
export async function answerCall(served: Functions): Promise<void> {
  let outcome: Outcome;
  try {
    outcome = { result: await served[workerData.name]?.(...(workerData.args as never[])) };
  } catch (error) {
    if (!(error instanceof TandemError)) throw error;
    outcome = { refusal: [error.code, error.message, error.details] };
  }
  parentPort?.postMessage(outcome);
}
