import { randomUUID } from "node:crypto";
import { type ErrorCode, messageOf, TandemError } from "./errors.ts";

/** How a call to another node ended, in a form that can cross the bus. */
export type NodeAnswer<Found> = { found: Found } | { code: ErrorCode; error: string };

export function asNodeAnswer<Found>(work: Promise<Found>): Promise<NodeAnswer<Found>> {
  return work.then(
    (found) => ({ found }),
    (error) => ({ code: error instanceof TandemError ? error.code : "internal", error: messageOf(error) }),
  );
}

interface NodeCall<Found> {
  /** Listens for the answer, and returns the way to stop. */
  listen(callId: string, onAnswer: (answer: NodeAnswer<Found>) => void): () => void;
  send(callId: string): void;
  timeoutMs: number;
  /** The error's message if no answer comes in that time. */
  ifSilent: string;
}

/** Gives what another node has found, or throws its error here. */
export async function callNode<Found>({ listen, send, timeoutMs, ifSilent }: NodeCall<Found>): Promise<Found> {
  const callId = randomUUID();
  const answered = Promise.withResolvers<NodeAnswer<Found>>();
  using waiting = new DisposableStack();
  waiting.defer(listen(callId, answered.resolve));
  waiting.use(setTimeout(() => answered.resolve({ code: "not_running", error: ifSilent }), timeoutMs));
  send(callId);
  const answer = await answered.promise;
  if ("found" in answer) return answer.found;
  throw new TandemError(answer.code, answer.error);
}
