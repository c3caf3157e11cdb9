import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import type { AnswerOf, Call, ChannelCalls, InputOf, Push } from "../../core/ports/attached.ts";
import type { Client } from "../client.ts";
import { remark } from "../console.ts";

/** How long a call waits for a daemon that is away, as it is during a restart. */
const WAIT_MS = 45_000;
/** Three heartbeats. A connection can die without a word, as when a laptop sleeps. */
const SILENCE_MS = 60_000;
/** Below what `fetch` and a hub's proxy allow an answer to take. */
const LONGEST_WAIT_SECONDS = 200;

const pauseMs = (failures: number) => Math.min(100 * 2 ** failures, 3000);
const isAway = (error: unknown) => hasCode(error, "not_running", "database_unavailable");

export type Link = ReturnType<typeof createLink>;

/** The bridge's end of a channel. It outlasts any number of daemons. */
export function createLink(client: Client, channel: string) {
  const session = randomUUID();

  /** The key makes a reply safe to send again when its answer was lost. */
  async function call<Name extends Call>(name: Name, input: () => InputOf<Name>, signal?: AbortSignal, until = 0) {
    const envelope = { channel, session, key: randomUUID() };
    const giveUpAt = Math.max(until, Date.now() + WAIT_MS);
    for (let failures = 0; ; failures++) {
      try {
        return await client.call<AnswerOf<Name>>("POST", `/api/${name}`, { ...input(), ...envelope }, signal);
      } catch (error) {
        if (!isAway(error) || signal?.aborted || Date.now() > giveUpAt) throw error;
        await sleep(pauseMs(failures));
      }
    }
  }

  const plain =
    <Name extends Call>(name: Name) =>
    (input: InputOf<Name>, signal?: AbortSignal) =>
      call(name, () => input, signal);

  const calls: ChannelCalls = {
    pending: plain("pending"),
    release: plain("release"),
    reply: plain("reply"),
    react: plain("react"),
    edit: plain("edit"),
    download: plain("download"),
    permission: plain("permission"),
    async "next-message"({ wait }, signal) {
      const until = Date.now() + wait * 1000;
      const slice = () => ({ wait: Math.min(Math.max(until - Date.now(), 0) / 1000, LONGEST_WAIT_SECONDS) });
      while (true) {
        const answer = await call("next-message", slice, signal, until);
        if ("id" in answer || Date.now() >= until) return answer;
        await sleep(pauseMs(0));
      }
    },
  };

  return {
    calls,

    async fetchFile(path: string, signal?: AbortSignal): Promise<Uint8Array> {
      const response = await client.request("GET", path, undefined, signal);
      return response.bytes().catch(() => Promise.reject(new TandemError("not_running", "The download broke off.")));
    },

    /** Never ends. After a gap it goes on from the last event, so it gets what came meanwhile. */
    async *pushes(name: string): AsyncGenerator<Push> {
      const address = `/events?${new URLSearchParams({ channel, session, client: name })}`;
      let lastId = "0";
      let trouble: string | undefined;
      for (let failures = 0; ; failures++) {
        const silence = new AbortController();
        using watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
        try {
          const { body } = await client.request("GET", address, undefined, silence.signal, { "last-event-id": lastId });
          if (trouble) remark(`tandem bridge: Connected to ${channel}.`);
          trouble = undefined;
          const parser = new EventSourceParserStream({ onComment: () => void watchdog.refresh() });
          for await (const { id, event, data } of body?.pipeThrough(new TextDecoderStream()).pipeThrough(parser) ??
            []) {
            if (event === "message" || event === "permission_verdict") yield { event, data: JSON.parse(data) };
            lastId = id ?? lastId;
          }
          failures = 0;
        } catch (error) {
          const cause = error instanceof TandemError ? messageOf(error) : "The connection to Tandem is lost.";
          const fix = hasCode(error, "unauthorized") ? "Put it in PARACHUTE_AGENT_TOKEN." : "The bridge keeps trying.";
          if (cause !== trouble) remark(`tandem bridge: ${cause} ${fix}`);
          if (!trouble) failures = 0;
          trouble = cause;
        }
        await sleep(pauseMs(failures));
      }
    },
  };
}
