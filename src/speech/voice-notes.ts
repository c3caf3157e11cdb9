import { routeChannel } from "../agents/routing.ts";
import type { Enqueuer } from "../conversations/enqueue.ts";
import { isOpen } from "../conversations/message-state.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import type { Outbox } from "../conversations/outbox.ts";
import {
  findInbound,
  type Inbound,
  listFiles,
  loadFiles,
  textOf,
  turnLane,
  updateThread,
  updateTurn,
  voiceLane,
} from "../conversations/rows.ts";
import { UNTITLED } from "../conversations/threads.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { ignoring } from "../core/errors.ts";
import { isAudio, TANDEM } from "../core/message.ts";
import { clip, oneLine } from "../core/text.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { type Basics, backoffMs, type Work, workerOf } from "../queue/lanes.ts";
import type { Heard, Speech } from "./speech.ts";

/** The pauses between these add up to a minute. */
const MOST_TRIES = 6;
const WORDS_LENGTH = 100_000;
const AS_FILE = "so the agent gets your voice note as a file, which it cannot hear";

interface VoiceDeps extends Basics<"db" | "lanes" | "bus"> {
  speech: Speech;
  messages: MessageStore;
  outbox: Outbox;
  enqueuer: Enqueuer;
  /** Says whether the words answered a question, which ends their message. */
  takeSpoken(tx: Tx, inbound: Inbound, words?: string): Promise<boolean>;
}

/** The worker that gives a message the words of its voice notes. Whatever happens, the message then goes on. */
export function createVoiceWorker({ db, lanes, bus, speech, messages, outbox, enqueuer, takeSpoken }: VoiceDeps) {
  /** Undefined if there is no server. It stops at a fault that may pass, since all is then tried again. */
  async function listenTo(messageId: string): Promise<Heard[] | undefined> {
    const server = await speech.find().catch(ignoring("secret_unreadable"));
    if (!server) return undefined;
    const heard: Heard[] = [];
    for (const file of (await loadFiles(db, messageId)).filter(isAudio))
      heard.push(heard.find(mayPass) ?? (await speech.transcribe(server, file)));
    return heard;
  }

  /** A message that was stopped meanwhile is transcribed if it is retried. */
  async function stillWaiting(from: Db, messageId: string): Promise<Inbound | undefined> {
    const inbound = await findInbound(from, messageId);
    return inbound?.awaits_words && isOpen(inbound) ? inbound : undefined;
  }

  async function tell(tx: Tx, inbound: Inbound, heard?: Heard[]): Promise<void> {
    const failed = heard?.find((one) => "fault" in one);
    if (failed)
      await outbox.notify(tx, inbound, `unheard:${inbound.id}`, `The speech server ${failed.fault}, ${AS_FILE}.`);
    if (heard) return;
    const how =
      inbound.person === FIRST_OWNER
        ? "Add one under Config → Voice notes, or with `tandem speech set`."
        : "The owner can add one under Config.";
    await outbox.post(tx, inbound, {
      key: `no-speech:${inbound.person}`,
      sender: TANDEM,
      text: `No speech server is set up, ${AS_FILE}. ${how}`,
    });
  }

  async function goOn(tx: Tx, work: Work<{ messageId: string }>, heard?: Heard[]): Promise<void> {
    await lanes.finish(tx, work);
    const waiting = await stillWaiting(tx, work.payload.messageId);
    if (!waiting) return;
    await updateTurn(tx, waiting.id).set({ awaits_words: 0 }).execute();
    const spoken = (heard ?? []).flatMap((one) => ("words" in one ? clip(one.words, WORDS_LENGTH) : []));
    // With this mark in front, what was said is never a command.
    const marked = spoken.map((words) => `[Voice note] ${words || "(No words were heard.)"}`).join("\n\n");
    const inbound = { ...(marked ? await messages.addWords(tx, waiting, marked) : waiting), awaits_words: 0 };
    const words = spoken.join(" ").trim();
    if (words)
      await updateThread(tx, inbound.thread_id)
        .set({ title: oneLine(words, 60) })
        .where("title", "=", UNTITLED)
        .execute();
    await tell(tx, inbound, heard);

    if (await routeChannel(tx, inbound.channel)) {
      // An answer is words alone. Other files would not reach the agent with it.
      const isOnlySpoken =
        textOf(waiting) === "" &&
        (await listFiles(tx, [inbound.id])).every((file) => isAudio(file) || file.mimeType === "message/rfc822");
      if (!(await takeSpoken(tx, inbound, isOnlySpoken ? words : undefined))) await enqueuer.handOver(tx, inbound);
    }
    await lanes.makeDue(tx, turnLane(inbound.thread_id));
    tx.afterCommit(() => bus.publish("control", inbound.thread_id, null));
  }

  return workerOf(voiceLane, {
    concurrency: 2,
    maxAttempts: 3,
    giveUp: (tx, work) => goOn(tx, work, [{ fault: "could not be used", passes: false }]),
    async run(work) {
      const { messageId, tries = 0 } = work.payload;
      const heard = (await stillWaiting(db, messageId)) && (await listenTo(messageId));
      const outage = heard?.find(mayPass);
      await transact(db, async (tx) => {
        const inbound = await stillWaiting(tx, messageId);
        if (!inbound || !outage || tries + 1 >= MOST_TRIES) return goOn(tx, work, heard);
        await messages.changeState(tx, inbound, "queue", { code: "speech-down", detail: outage.fault });
        await lanes.revise(tx, work, { messageId, tries: tries + 1 });
        await lanes.defer(tx, work, new Date(Date.now() + backoffMs(tries + 1)));
      });
    },
  });
}

const mayPass = (heard: Heard): heard is Extract<Heard, { fault: string }> => "fault" in heard && heard.passes;
