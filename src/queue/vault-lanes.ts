import { defineLane } from "./lanes.ts";

/** Each is read afresh when it is delivered. `hasFailed` is set once its message's timeline says so. */
export type Delivery =
  | { messageId: string; about?: string; isReworded?: boolean; hasFailed?: boolean }
  | { threadId: string }
  | { remove: string[] };

/** Each vault has a lane of its own for deliveries, so that one that is down delays no other. */
export const sendLane = defineLane<Delivery>("send:vault");

/** The message and thread notes that said `from` at the time `at` are to say `to`. */
export interface Relabel {
  from: string;
  to: string;
  at: string;
}

/** Where a vault's notes wait to be given an agent's new name. */
export const namesLane = defineLane<{ relabel?: Relabel }>("names");
