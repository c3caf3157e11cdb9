import { setTimeout as sleep } from "node:timers/promises";
import { RetryLater } from "../core/errors.ts";
import type { ChannelHost } from "../core/ports/channel.ts";
import { currentId } from "../transports/telegram/address.ts";
import { type BotApi, CallFailed, type Method, type Payload, type Result } from "../transports/telegram/api.ts";
import { createRateLimit } from "../transports/telegram/rate-limit.ts";
import { diagnose, type Fault, faultKey, waitLeftMs } from "./faults.ts";

const UNPACED: Method[] = ["sendChatAction", "deleteMessage", "setMessageReaction"];

export interface ChatClientDeps {
  api: BotApi;
  host: ChannelHost;
  /** Told of a group that has become a supergroup. */
  migrate(from: number, to: number): Promise<void>;
}

interface CallOptions {
  /** Its failure is no fault of the chat, unless Telegram says to wait. */
  isOptional?: boolean;
  /** It is optional, and if Telegram says to wait, only other previews do. */
  isPreview?: boolean;
  /** Runs when nothing else stands between the call and Telegram. */
  before?(): Promise<void>;
}

/** A call that is worth making again at `until`. */
export class Delayed extends RetryLater {
  readonly failure?: CallFailed;

  constructor({ detail, fix, until }: Fault, failure?: CallFailed) {
    super(`${detail} ${fix}`, new Date(until));
    this.failure = failure;
  }
}

const forbidsCalls = (fault: Fault) => fault.kind === "rate" && waitLeftMs(fault) > 0;

export type ChatClient = ReturnType<typeof createChatClient>;

/** Calls to one chat. They keep to Telegram's pace, and each chat's last fault is stored, so a wait outlives a restart. */
export function createChatClient({ api, host, migrate }: ChatClientDeps) {
  const pace = createRateLimit();
  /** For each chat in which a preview was told to wait, until when. */
  const previewsWaitUntil = new Map<number, number>();

  function isBackingOff(chatId: number): boolean {
    for (const [id, until] of previewsWaitUntil) if (until <= Date.now()) previewsWaitUntil.delete(id);
    return previewsWaitUntil.has(chatId);
  }

  async function wait(ms: number): Promise<void> {
    if (ms > 0) await sleep(ms, undefined, { signal: host.stopping }).catch(() => {});
    if (host.stopping.aborted) throw new RetryLater("Tandem was stopping. It goes on at its next start.", new Date());
  }

  const faultOf = (chatId: number) => host.state.get<Fault>(faultKey(chatId));

  async function standingFault(chatId: number): Promise<Fault | undefined> {
    const fault = await faultOf(chatId);
    if (fault && forbidsCalls(fault)) throw new Delayed(fault);
    return fault;
  }

  /** Another call may have been told to wait meanwhile, and that stands. */
  async function note(chatId: number, fault: Fault | undefined): Promise<void> {
    const other = fault?.kind === "rate" ? undefined : await faultOf(chatId);
    if (!other || !forbidsCalls(other)) await host.state.set({ [faultKey(chatId)]: fault });
  }

  /** Throws `Delayed`, or the `CallFailed` of a call that there is no point in repeating. */
  async function call<Name extends Method>(
    method: Name,
    payload: Payload<Name> & { chat_id: number },
    options: CallOptions = {},
  ): Promise<Result<Name>> {
    const { isPreview, isOptional = isPreview } = options;
    const chat_id = await currentId(host.state, payload.chat_id);
    if (!UNPACED.includes(method)) {
      await standingFault(chat_id);
      await wait(pace.inChat(chat_id));
    }
    await wait(pace.inAll());
    const old = await standingFault(chat_id);
    await options.before?.();
    try {
      const result = await api.call(method, { ...payload, chat_id });
      if (old && !isOptional) await note(chat_id, undefined);
      return result;
    } catch (error) {
      if (!(error instanceof CallFailed)) throw error;
      const movedTo = error.parameters.migrate_to_chat_id;
      if (movedTo && chat_id === payload.chat_id) {
        await migrate(chat_id, movedTo);
        return call(method, payload, options);
      }
      if (isOptional && error.status !== 429) throw error;
      const fault = diagnose(error, { channel: host.name, chatId: chat_id, count: (old?.count ?? 0) + 1 });
      // Telegram may limit drafts apart from messages, so the answer finds out for itself whether it has to wait.
      if (isPreview) previewsWaitUntil.set(payload.chat_id, fault.until);
      else await note(chat_id, fault);
      throw fault.kind === "refused" ? error : new Delayed(fault, error);
    }
  }

  return {
    call,
    isBackingOff,

    /** Whether there is room for a preview. */
    isIdle: (chatId: number) => pace.isIdle(chatId) && !isBackingOff(chatId),

    /** For what is nice to have, such as a preview. Nothing if it failed, or if previews have been told to wait. */
    attempt: async <Name extends Method>(method: Name, payload: Payload<Name> & { chat_id: number }) =>
      isBackingOff(payload.chat_id) ? undefined : call(method, payload, { isPreview: true }).catch(() => undefined),
  };
}
