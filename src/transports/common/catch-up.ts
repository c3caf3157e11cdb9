import { setTimeout as sleep } from "node:timers/promises";
import type { Finding } from "../../core/finding.ts";
import { CallFailed, type ChannelHost, type Inbox, type Kept, partyOf } from "../../core/ports/channel.ts";

const KEPT_AT_ONCE = 100;

/** A message has a position, which rises with the time at which the service took it. A press has none. */
export interface Arrival<Item> extends Kept<Item> {
  position?: bigint;
}

/** Makes a call for history. It waits when the service says to, and gives undefined if the service refuses. */
export type ReadHistory = <Result>(call: () => Promise<Result>) => Promise<Result | undefined>;

export interface History<Item> {
  positionAt(time: Date): bigint;
  /** The messages of a person or a group that are past a position, in any order. */
  missedIn(party: string, after: bigint, read: ReadHistory): Promise<Required<Arrival<Item>>[]>;
}

const earlier = (one: bigint, other: bigint) => (one < other ? one : other);
const later = (one: bigint, other: bigint) => (one > other ? one : other);

const inOrder = <Item>(arrivals: Required<Arrival<Item>>[]) =>
  arrivals.toSorted((one, other) => Number(one.position - other.position));

export function historyReader(signal: AbortSignal, onRefused?: (why: string) => void): ReadHistory {
  return async function read(call) {
    signal.throwIfAborted();
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof CallFailed && [400, 403, 429].includes(error.status))) throw error;
      if (error.status !== 429) return void onRefused?.(error.message);
      await sleep(error.retryAfterMs ?? 1000, undefined, { signal });
      return read(call);
    }
  };
}

/**
 * Stores what was written while nobody listened, oldest first. Gives `keepLive` for what comes over the connection,
 * and `keepMissed` for what is found in history later.
 * Connect first, and let live messages wait until this is done: they move the cursors, and would move them past a gap.
 */
export async function catchUp<Item>(
  history: History<Item>,
  inbox: Inbox<Item>,
  host: ChannelHost,
  signal: AbortSignal,
) {
  const connectedAt = history.positionAt(new Date());
  const cursors = await host.state.list<string>("cursor:");
  const cursorOf = (party: string) => BigInt(cursors.get(party) ?? 0);
  const fetched = new Set<string>();
  const gaps = new Map<string, string>();

  function moveCursor(party: string, position: bigint) {
    cursors.set(party, String(later(cursorOf(party), position)));
    return { [`cursor:${party}`]: cursors.get(party) };
  }

  async function keepMissed(party: string, arrivals: Required<Arrival<Item>>[]): Promise<void> {
    const missed = inOrder(arrivals).filter(({ position }) => !fetched.has(`${party} ${position}`));
    for (let at = 0; at < missed.length; at += KEPT_AT_ONCE) {
      const some = missed.slice(at, at + KEPT_AT_ONCE);
      const last = some.at(-1)?.position ?? 0n;
      // What is newer than the connection may have live messages before it, which are not stored yet.
      await inbox.keep(some, moveCursor(party, earlier(last, connectedAt)));
      for (const { position } of some) fetched.add(`${party} ${position}`);
    }
  }

  async function keepLive(arrival: Arrival<Item>, state?: Record<string, unknown>): Promise<void> {
    const [party, { position }] = [partyOf(arrival.chat), arrival];
    const cursor = position && (await host.admitted()).has(party) ? moveCursor(party, position) : {};
    await inbox.keep(fetched.has(`${party} ${position}`) ? [] : [arrival], { ...cursor, ...state });
  }

  for (const [party, since] of await host.admitted()) {
    // What someone wrote before they were let in stays unread.
    const after = later(cursorOf(party), history.positionAt(since));
    const read = historyReader(signal, (why) => gaps.set(party, why));
    await keepMissed(party, await history.missedIn(party, after, read));
  }
  await inbox.keep([], { gaps: Object.fromEntries(gaps) });
  return { keepLive, keepMissed };
}

/** A warning for each chat whose history the service has kept from the bot. */
export async function gapFindings({ state }: ChannelHost, fix: string): Promise<Omit<Finding, "check">[]> {
  return Object.entries((await state.get<Record<string, string>>("gaps")) ?? {}).map(([party, why]) => ({
    status: "warn",
    detail: `The bot cannot read all the history of ${party} (${why}), so it misses what is written there while Tandem is down.`,
    fix,
  }));
}
