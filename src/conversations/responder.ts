import type { Routing } from "../agents/routing.ts";
import type { Tx } from "../db/database.ts";
import type { Work } from "../queue/lanes.ts";
import type { Inbound } from "./rows.ts";

/** What is left to do once the transaction of `begin` has committed. It must stop when `signal` aborts. */
export type Run = (signal: AbortSignal) => Promise<void>;

/** Answers the messages of a channel: by running turns (`turns/turn.ts`), or through clients (`attached/responder.ts`). */
export interface Responder {
  /** A message has joined its thread's lane. Gives it the state that it waits in. */
  receive(tx: Tx, inbound: Inbound): Promise<void>;
  /** A message has reached the front of its lane. Either this or what it returns finishes or defers the work. */
  begin(tx: Tx, work: Work, inbound: Inbound): Promise<Run | undefined>;
  /** Lines for `/status`. */
  describe(tx: Tx, routing: Routing, threadId?: string): Promise<string[]>;
}

/** `routing` is undefined for a channel that has been removed. */
export type ResponderFor = (routing: Routing | undefined) => Responder;
