import { setTimeout as sleep } from "node:timers/promises";
import { refusalOfVerdict } from "../approvals/answering.ts";
import type { Accept } from "../conversations/accept.ts";
import { channelOfLane, dispatch, INBOX, type Inboxed, inboxLane, LISTEN } from "../conversations/chats.ts";
import { isRefusal, RetryLater, TandemError } from "../core/errors.ts";
import { type FileContent, MAX_FILE_BYTES, MAX_FILES } from "../core/message.ts";
import {
  CallFailed,
  type Channel,
  type Inbox,
  type Kept,
  NO_CHAT,
  partyOf,
  type Received,
} from "../core/ports/channel.ts";
import { oneLine } from "../core/text.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { lock } from "../db/scope.ts";
import { transactIn } from "../db/scoped-writes.ts";
import { WORK_SCOPE, type Work, workerOf } from "../queue/lanes.ts";
import { pause } from "./calls.ts";
import { noteRefusal } from "./deliveries.ts";
import { takeEvent } from "./events.ts";
import { diagnose, type Fault, faultKey, GAVE_UP, gaveUp, waitLeftMs } from "./faults.ts";
import type { HostDeps } from "./host.ts";
import type { OpenChannel, Opener } from "./opening.ts";
import { showTurns } from "./previews.ts";
import { CHANNEL_SCOPE, saveChannelState } from "./state.ts";

/** For a service that answers an empty poll at once. */
const SHORTEST_POLL_MS = 250;
/** Anyone can send a request that is refused, so only one is noted down in this time. */
const REFUSAL_GAP_MS = 1000;
const GATHER = { recheckMs: 50, mostItems: 500 };
/** After this many, the message goes on without the file, so that those behind it wait half a minute at most. */
const MOST_FILE_TRIES = 5;

/** The way in. What a service delivers is stored in its chat's lane, and then gathered, read, admitted and accepted. */
export function createInbound({ db, lanes, bus, log, accept }: HostDeps & { accept: Accept }, { find, open }: Opener) {
  const startedAt = Date.now();
  const closing = new AbortController();
  const refusedAt = new Map<string, number>();

  async function store(tx: Tx, name: string, items: Kept[]): Promise<void> {
    await lock(tx, ...new Set(items.map(({ chat }) => inboxLane(name, chat))));
    for (const { chat, item } of items) await lanes.add(tx, inboxLane(name, chat), { chat, item, at: Date.now() });
  }

  /** Serves `POST /hooks/CHANNEL`. Anyone can call it, so only the transport's own refusals say why. */
  async function receive(name: string, headers: Headers, readBody: () => Promise<Buffer>): Promise<Response> {
    const found = await find(name).catch(() => {
      throw new TandemError("channel_unavailable", "This channel cannot take requests now. Try again later.");
    });
    if (!found?.channel.receive) throw new TandemError("not_found", "No channel of that name takes requests.");
    const { receive: check } = found.channel;
    const { items, answer } = await readBody()
      .then((body) => check({ headers, body }))
      .catch(async (error) => {
        if (isRefusal(error) && performance.now() > (refusedAt.get(name) ?? -Infinity) + REFUSAL_GAP_MS) {
          refusedAt.set(name, performance.now());
          await found.host.noteRefusal(
            `A request from ${headers.get("user-agent") ?? "an unnamed program"}`,
            error.message,
          );
        }
        throw error;
      });
    await transactIn(db, WORK_SCOPE, (tx) => store(tx, name, items));
    return answer ?? new Response(null, { status: 204 });
  }

  /** Listens and shows previews. The work stays in its lane until the channel changes, and then it gets new work. */
  async function listen(work: Work): Promise<void> {
    const name = channelOfLane(work.lane);
    const ended = new AbortController();
    const signal = AbortSignal.any([closing.signal, ended.signal, work.lost]);
    using listening = new DisposableStack();
    listening.defer(bus.subscribe("channel", name, () => ended.abort()));
    const opened = await open(name);
    const { channel } = opened;
    if (!channel.listen && !channel.previews) return transact(db, (tx) => lanes.finish(tx, work));
    const previews = channel.previews && showTurns(opened, channel.previews, signal);
    await (channel.listen ? keepListening(opened, work, signal) : previews)?.finally(() => {
      ended.abort();
      return previews;
    });
    await transact(db, (tx) => lanes.defer(tx, work, new Date()));
  }

  /** Calls the transport's `listen` until `signal` aborts, and never gives up. */
  async function keepListening(opened: OpenChannel, work: Work, signal: AbortSignal): Promise<void> {
    const { name, channel, host } = opened;
    let fault = await host.state.get<Fault>(faultKey());
    let [hasStarted, failures, keptAt] = [false, 0, 0];
    const write = (items: Kept[], state: Record<string, unknown>) =>
      transactIn(db, CHANNEL_SCOPE, async (tx) => {
        // Throws if another listener has taken over. It also clears the count of attempts, which every kill raises.
        await lanes.defer(tx, work, new Date(0));
        await store(tx, name, items);
        await saveChannelState(tx, name, state);
      });
    const inbox: Inbox = {
      get fault() {
        return fault?.kind;
      },
      async keep(items, state) {
        await write(items, fault ? { ...state, [faultKey()]: undefined } : { ...state });
        if (fault) await host.resume();
        [fault, failures, keptAt] = [undefined, 0, performance.now()];
      },
    };

    await write([], {});
    if (fault?.kind === "rate") await pause(waitLeftMs(fault), signal);
    while (!signal.aborted) {
      try {
        if (!hasStarted) await channel.start?.(inbox, signal);
        hasStarted = true;
        const calledAt = performance.now();
        await channel.listen?.(inbox, signal);
        if (fault && !signal.aborted) await inbox.keep([]);
        if (keptAt < calledAt) await pause(calledAt + SHORTEST_POLL_MS - performance.now(), signal);
      } catch (err) {
        if (signal.aborted) return;
        const last = fault?.kind;
        fault = diagnose(opened, err instanceof CallFailed ? err : new CallFailed(0, "see the log"), ++failures);
        await write([], { [faultKey()]: fault });
        if (fault.kind !== last) log.warn({ err, channel: name, fault: fault.kind }, fault.detail);
        await pause(waitLeftMs(fault), signal);
      }
    }
  }

  /** Waits until the message that an item begins is whole, and moves its other parts from the lane into its work. */
  async function gather(partsOf: NonNullable<Channel["gather"]>, work: Work<Inboxed>): Promise<void> {
    const { payload } = work;
    let [count, latestAt] = [0, 0];

    async function look(from: Db) {
      const behind = from.selectFrom("work").where("lane", "=", work.lane).where("id", "!=", work.id);
      const rows = await behind.select(["id", "payload_json"]).orderBy("id").limit(GATHER.mostItems).execute();
      const later = rows.map(({ id, payload_json }) => ({ id, ...(JSON.parse(payload_json) as Inboxed) }));
      const laterItems = later.map(({ item }) => item);
      const { parts, waitMs } = partsOf(payload.item, laterItems);
      const joined = later.filter(({ item }) => parts.includes(item));
      // After a restart, the rest may still be at the service. Another node's clock may be ahead of ours.
      if (parts.length > count) latestAt = Math.max(startedAt, ...[payload, ...joined].map(({ at = 0 }) => at));
      [count, latestAt] = [parts.length, Math.min(latestAt, Date.now())];
      return { joined, leftMs: latestAt + waitMs - Date.now() };
    }

    while (!payload.joined) {
      while ((await look(db)).leftMs > 0) await sleep(GATHER.recheckMs);
      await transactIn(db, { ...WORK_SCOPE, lock: work.lane }, async (tx) => {
        // Looked at again under the lane's lock, since a further part may have been waiting for that lock.
        const { joined, leftMs } = await look(tx);
        if (leftMs > 0) return;
        // The parts are fixed now. A retry has the same source id, so a part that it added would be dropped as a repeat.
        payload.joined = joined.map(({ item }) => item);
        await lanes.revise(tx, work, payload);
        for (const { id } of joined) await tx.deleteFrom("work").where("id", "=", id).execute();
      });
    }
  }

  /** Turns stored items into a message. Taking them twice starts no second turn. */
  async function take(opened: OpenChannel, work: Work<Inboxed>): Promise<void> {
    const { name, channel, host, admission, calls } = opened;
    if (channel.readEvent) return takeEvent({ db, accept }, name, work, await channel.readEvent(work.payload.item));
    // Whoever had shut the bot out may have let it back in.
    if ((await host.state.get<Fault>(faultKey(partyOf(work.payload.chat))))?.kind === "blocked") await host.resume();
    if (channel.gather) await gather(channel.gather, work);
    const received = await channel.read?.([work.payload.item, ...(work.payload.joined ?? [])]).catch(calls.explain);
    const chat = await host.currentChat(work.payload.chat);
    const admitted = received && (await admission.admit(chat, received));
    if (!admitted) return;

    const {
      sourceId,
      from,
      group,
      text,
      original,
      meta,
      notice,
      state,
      button,
      title = (group ?? from).name,
    } = received;
    const by = {
      person: admitted.person.id,
      byOwner: admitted.person.role === "owner",
      mayApprove: admitted.mayApprove,
    };
    // Refused here, the buttons stay for another choice, or for whoever may press them.
    const refusal = button && (await refusalOfVerdict(db, text, by));
    if (refusal) return button.answer?.(refusal);

    const { files, missing } = await fetchFiles(opened, work, received.files);
    if (text !== "" || files.length > 0) {
      await accept({
        channel: name,
        source: host.source,
        sourceId,
        author: "person",
        sender: `${opened.kind}:${oneLine(from.name, 80)}`,
        audience: admitted.audience.id,
        ...by,
        chat: { id: chat, title },
        text: [text, ...missing.map((sentence) => `[${sentence}]`)].filter(Boolean).join("\n"),
        files,
        original,
        extra: { ...meta, chat_id: chat },
        answers: button?.question,
      });
      if (state) await host.state.set(state);
      button?.answer?.();
      if (button?.remove) void calls.attempt(chat, button.remove);
      const [emoji, messageId] = [admitted.ackReaction ?? channel.ackReaction, meta?.message_id];
      if (emoji && messageId && !button)
        void calls.attempt(chat, async (to) => channel.react?.(to, messageId, emoji), { isUnpaced: true });
    }
    if (notice && admitted.isAddressed) await host.say(chat, notice);
    if (missing.length > 0) await host.say(chat, missing.join("\n"));
  }

  /** `missing` has a sentence for each file that cannot be had. */
  async function fetchFiles(opened: OpenChannel, work: Work<Inboxed>, offered: Received["files"] = []) {
    const files: FileContent[] = [];
    const missing: string[] = [];
    let room = MAX_FILE_BYTES;
    for (const { name, mimeType, fetch } of offered) {
      try {
        if (files.length === MAX_FILES) throw new CallFailed(400, `one message may have ${MAX_FILES} files`);
        const bytes = await fetch();
        if (bytes.length > room) throw new CallFailed(400, "one message's files may be 100 MB in all");
        room -= bytes.length;
        files.push({ name, mimeType, bytes });
      } catch (error) {
        if (!(error instanceof CallFailed)) throw error;
        if (error.status !== 400) await retryUnlessHopeless(opened, work, error);
        missing.push(`The file ${oneLine(name, 100)} could not be taken: ${error.message}.`);
      }
    }
    return { files, missing };
  }

  async function retryUnlessHopeless(opened: OpenChannel, work: Work<Inboxed>, failure: CallFailed): Promise<void> {
    const { stopping, state } = opened.host;
    // While nothing at all gets through, the file is not to blame.
    const isOutage = stopping.aborted || (failure.status !== 404 && (await state.get(faultKey())));
    const tries = isOutage ? MOST_FILE_TRIES : (work.payload.progress?.tries ?? 0) + 1;
    if (tries > MOST_FILE_TRIES) return;
    if (!isOutage) await transact(db, (tx) => lanes.revise(tx, work, { ...work.payload, progress: { tries } }));
    const { detail, until } = diagnose(opened, failure, tries);
    throw new RetryLater(detail, new Date(until));
  }

  /** Ends an item that no agent will see, and tells its sender, or else the list of deliveries. */
  async function drop(tx: Tx, work: Work<Inboxed>, why: string): Promise<void> {
    await lanes.finish(tx, work);
    const [name, { chat }] = [channelOfLane(work.lane), work.payload];
    if (chat === NO_CHAT) return noteRefusal(tx, name, "A delivery", why);
    await dispatch(tx, lanes, name, { chat, text: `Your message was not taken. ${why}`, isForAdmitted: true });
  }

  const inboxWorker = workerOf(INBOX, {
    maxAttempts: 5,
    async run(work) {
      try {
        await take(await open(channelOfLane(work.lane)), work);
        await transactIn(db, WORK_SCOPE, (tx) => lanes.finish(tx, work));
      } catch (error) {
        if (!isRefusal(error)) throw error;
        await transact(db, (tx) => drop(tx, work, error.message));
      }
    },
    async giveUp(tx, work, cause) {
      await drop(tx, work, "Tandem failed on it. Send it again, or in another form.");
      const fault = gaveUp(
        `A message${work.payload.chat && ` from chat ${work.payload.chat}`} reached no agent. ${cause}`,
        "Have it sent again. Saving the channel clears this.",
      );
      await saveChannelState(tx, channelOfLane(work.lane), { [GAVE_UP.in]: fault });
    },
  });

  const listenWorker = workerOf(LISTEN, {
    maxAttempts: 10,
    run: listen,
    async giveUp(tx, work, cause) {
      await lanes.setAside(tx, work);
      const fault = gaveUp(
        `The channel has stopped listening. ${cause}`,
        "It tries again in ten minutes, or when saved.",
      );
      await saveChannelState(tx, channelOfLane(work.lane), { [faultKey()]: fault });
    },
  });

  return { receive, workers: [inboxWorker, listenWorker], stopListening: () => closing.abort() };
}
