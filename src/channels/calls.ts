import { setTimeout as sleep } from "node:timers/promises";
import { RetryLater, TandemError } from "../core/errors.ts";
import { CallFailed, type Channel, isRefusedCall, partyOf, type Transport } from "../core/ports/channel.ts";
import { diagnose, type Fault, faultKey, waitLeftMs } from "./faults.ts";
import type { Host } from "./host.ts";

const BURST = 3;
const USUAL_PACE = { person: 1000, group: 1000, all: 40 };

/** Makes a call, to the chat by its present id. */
type Act<Result> = (chat: string) => Promise<Result>;

interface CallOptions {
  /** Its failure is no fault of the chat, unless the service says to wait. */
  isOptional?: boolean;
  /** It is optional, and if the service says to wait, only other previews do. */
  isPreview?: boolean;
  /** It is no message or edit, and so takes no place in the chat's pace. */
  isUnpaced?: boolean;
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  if (ms > 0) await sleep(ms, undefined, { signal }).catch(() => {});
}

const forbidsCalls = (fault?: Fault) => fault?.kind === "rate" && waitLeftMs(fault) > 0;
const retryAfter = ({ detail, fix, until }: Fault) => new RetryLater(`${detail} ${fix}`, new Date(until));

export type Calls = ReturnType<typeof createCalls>;

/** Every call to a chat goes through here. It keeps to the service's pace, and stores each chat's last fault. */
export function createCalls(transport: Transport, channel: Channel, host: Host) {
  const { name, state, stopping } = host;
  const pace = transport.pace ?? USUAL_PACE;
  /** For each person or group, when the messages sent so far would all have gone out at the service's pace. */
  const clearAt = new Map<string, number>();
  /** For each person or group whose previews the service has told to wait, until when. */
  const previewsWaitUntil = new Map<string, number>();
  let nextOfAll = 0;

  function isBackingOff(chat: string): boolean {
    for (const [party, until] of previewsWaitUntil) if (until <= Date.now()) previewsWaitUntil.delete(party);
    return previewsWaitUntil.has(partyOf(chat));
  }

  /** Books a place in a chat, and says when it comes. */
  function bookInChat(party: string): number {
    for (const [id, at] of clearAt) if (at <= Date.now()) clearAt.delete(id);
    const gap = host.isGroup(party) ? pace.group : pace.person;
    const clear = (clearAt.get(party) ?? Date.now()) + gap;
    clearAt.set(party, clear);
    return clear - BURST * gap;
  }

  /** Waits for a call's place in its chat, and then among all chats. */
  async function awaitPlace(party: string, isUnpaced = false): Promise<void> {
    if (!isUnpaced) {
      await standingFault(party);
      await pause(bookInChat(party) - Date.now(), stopping);
    }
    const at = Math.max(nextOfAll, Date.now());
    nextOfAll = at + pace.all;
    await pause(at - Date.now(), stopping);
    if (stopping.aborted) throw new RetryLater("Tandem was stopping. It goes on at its next start.", new Date());
  }

  /** Throws while the service has told the bot to wait in that chat, which outlives a restart. */
  async function standingFault(party: string): Promise<Fault | undefined> {
    const fault = await state.get<Fault>(faultKey(party));
    if (fault && forbidsCalls(fault)) throw retryAfter(fault);
    return fault;
  }

  /** Stores or clears a chat's fault, unless another call has meanwhile been told to wait there. */
  async function note(party: string, fault: Fault | undefined): Promise<void> {
    if (fault?.kind === "rate" || !forbidsCalls(await state.get(faultKey(party))))
      await state.set({ [faultKey(party)]: fault });
  }

  /** Throws a failed call as a refusal or as `RetryLater`, and any other error as it is. */
  function explain(error: unknown): never {
    if (!(error instanceof CallFailed)) throw error;
    if (isRefusedCall(error) || error.status === 403)
      throw new TandemError("invalid_request", `${transport.service} refused that (${error.message}).`);
    throw retryAfter(diagnose({ name, transport, channel }, error, 4));
  }

  /** Failures are thrown as by `explain`. */
  async function call<Result>(to: string, act: Act<Result>, options: CallOptions = {}): Promise<Result> {
    const { isPreview, isOptional = isPreview } = options;
    const chat = await host.currentChat(to);
    const party = partyOf(chat);
    await awaitPlace(party, options.isUnpaced);
    const old = await standingFault(party);
    try {
      const result = await act(chat);
      if (old && !isOptional) await note(party, undefined);
      return result;
    } catch (error) {
      if (!(error instanceof CallFailed)) throw error;
      if (error.movedTo && chat === to) {
        await host.moveGroup(party, error.movedTo);
        return call(to, act, options);
      }
      if (isOptional && error.status !== 429) return explain(error);
      const fault = diagnose({ name, transport, channel }, error, (old?.count ?? 0) + 1, party);
      // A service may limit previews apart from messages, so the answer finds out for itself whether it has to wait.
      if (isPreview) previewsWaitUntil.set(partyOf(to), fault.until);
      else await note(party, fault);
      if (fault.kind === "refused") return explain(error);
      throw retryAfter(fault);
    }
  }

  return {
    call,
    explain,
    isBackingOff,

    /** Whether there is room for a preview that would delay no real message. */
    isIdle: (chat: string) =>
      Math.max(clearAt.get(partyOf(chat)) ?? 0, nextOfAll - pace.person) <= Date.now() && !isBackingOff(chat),

    /** For what is nice to have, such as a preview. Undefined if it failed, or if previews have been told to wait. */
    attempt: async <Result>(chat: string, act: Act<Result>, options?: CallOptions) =>
      isBackingOff(chat) ? undefined : call(chat, act, { ...options, isPreview: true }).catch(() => undefined),
  };
}
