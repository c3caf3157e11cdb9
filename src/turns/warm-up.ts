import { requireChannel } from "../agents/routing.ts";
import { withInstructions } from "../conversations/instructions.ts";
import { findThread, threadScope, turnLane, type WarmUpWork } from "../conversations/rows.ts";
import { namedThread, type Place, reserveThreadId } from "../conversations/threads.ts";
import type { Agent } from "../core/agent.ts";
import type { GatewayServices } from "../core/ports/gateway.ts";
import type { ProcessRequest, TurnRunner } from "../core/ports/turn.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Tx } from "../db/database.ts";
import { transactIn } from "../db/scoped-writes.ts";
import { findPerson, mayUse } from "../people/people.ts";
import type { Basics, Work } from "../queue/lanes.ts";
import type { Attempt } from "./attempt.ts";
import { sessionOf } from "./checkpoints.ts";
import type { TurnLine } from "./line.ts";
import type { Preflight } from "./preflight.ts";

/** Until then a turn has the processor to itself, for its own start. */
const SPARE_AFTER_MS = 1000;

/** A chat that a person has opened. */
export type OpenChat = Pick<Place, "channel" | "audience" | "threadId" | "subject">;

export type SpareKeeper = Disposable & { onAnswered(): void };

interface WarmUpDeps extends Basics<"db" | "lanes" | "log"> {
  line: TurnLine;
  /** How long an unused spare lasts. 0 if none is to be kept. */
  spareLifeMs: number;
  preflight: Preflight;
  credentials: Credentials;
  runner: TurnRunner;
  toolServers(whose: { agent: Agent; audience: string }): GatewayServices["toolServers"];
}

/**
 * Starts a thread's process while a person is still typing. That goes through the thread's lane, so it happens where
 * the turn will run, and never beside one. It is only a hint: whatever is amiss, the turn finds and reports.
 */
export function createWarmUp(deps: WarmUpDeps) {
  const { db, lanes, log, line, spareLifeMs, preflight, credentials, runner, toolServers } = deps;
  /** By channel and audience, when a spare was last asked for. */
  const sparedAt = new Map<string, number>();

  async function prepare(
    tx: Tx,
    { warm: channel, audience, isSpare }: WarmUpWork,
    threadId: string,
  ): Promise<ProcessRequest | undefined> {
    const ready = await preflight(tx, { channel, origin_id: "", thread_id: threadId, audience, person: audience });
    if (!("agent" in ready)) return undefined;
    const { agent, credentialKind } = ready;
    // Their access may have ended since the turn that asked for a spare.
    if (isSpare && !mayUse(await findPerson(tx, audience), agent)) return undefined;
    const thread = await findThread(tx, threadId);
    if (thread && (thread.definition_id !== agent.definitionId || thread.audience !== audience)) return undefined;
    return {
      threadId,
      audience,
      credentialKind,
      agent: thread ? await withInstructions(tx, agent, thread) : agent,
      session: sessionOf(db, thread, { fresh: false }),
      env: await credentials.variablesOf(tx, agent),
      gateway: {
        remoteServers: await credentials.remoteServersOf(tx, agent),
        hostSecrets: await credentials.hostSecretsOf(tx, agent, threadId),
        toolServers: toolServers({ agent, audience }),
        admit: async () => ({ refused: "No turn has begun." }),
        onRefused() {},
      },
    };
  }

  function request(chat: OpenChat, isSpare?: boolean): Promise<void> {
    return transactIn(db, threadScope(), async (tx) => {
      const routing = await requireChannel(tx, chat.channel);
      if (routing.agent?.backend !== "programmatic") return;
      const threadId = (await namedThread(tx, { ...chat, text: "" }, routing))?.id ?? (await reserveThreadId(tx, chat));
      const lane = turnLane(threadId);
      if (await tx.selectFrom("work").select("id").where("lane", "=", lane).executeTakeFirst()) return;
      await lanes.add(tx, lane, { warm: chat.channel, audience: chat.audience, isSpare });
    });
  }

  return {
    request: (chat: OpenChat) => request(chat),

    /**
     * Follows a turn until the result is disposed of, and sees to it that its audience's next new thread finds a process
     * waiting. That is the new thread's own from the start, so no spare ever passes from one use to another.
     */
    keepSpare({ agent, inbound, request: { session } }: Attempt): SpareKeeper | undefined {
      const { channel, audience, author } = inbound;
      const key = `${channel}:${audience}`;
      // A job's next run is seldom near, and a checkout is too much to make on a guess.
      if (!spareLifeMs || agent.mode !== "multi-threaded" || author === "schedule" || agent.checkout === "per-thread")
        return undefined;
      // Only a new thread has used the spare up. Other turns just keep it from running out.
      if (session.bytes > 0 && performance.now() - (sparedAt.get(key) ?? -Infinity) < spareLifeMs / 2) return undefined;
      function ask(): void {
        if (line.isCrowded()) return;
        sparedAt.set(key, performance.now());
        request({ channel, audience }, true).catch((err) => log.warn({ err }, "no spare process was asked for"));
      }
      const timer = setTimeout(ask, SPARE_AFTER_MS);
      // Again at the end, since the turn may have changed what a process reads as it starts.
      return { onAnswered: ask, [Symbol.dispose]: () => clearTimeout(timer) };
    },

    async run(work: Work, hint: WarmUpWork): Promise<void> {
      const scope = threadScope(work.owner);
      // Finished first, since a hint that fails must not keep a message waiting behind it.
      await transactIn(db, scope, (tx) => lanes.finish(tx, work));
      const request = await transactIn(db, scope, (tx) => prepare(tx, hint, work.owner));
      if (request) await runner.warm(request, hint);
    },
  };
}
