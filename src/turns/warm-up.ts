import { randomUUID } from "node:crypto";
import { requireChannel } from "../agents/routing.ts";
import { withInstructions } from "../conversations/instructions.ts";
import { findThread, turnLane, type WarmUpWork } from "../conversations/rows.ts";
import { namedThread, nextThreadMark, type Place } from "../conversations/threads.ts";
import type { Agent } from "../core/agent.ts";
import type { GatewayServices } from "../core/ports/gateway.ts";
import type { ProcessRequest, TurnRunner } from "../core/ports/turn.ts";
import type { Credentials } from "../credentials/credentials.ts";
import { type Tx, transact } from "../db/database.ts";
import { readMark, saveMark } from "../db/settings.ts";
import type { Basics, Work } from "../queue/lanes.ts";
import { sessionOf } from "./checkpoints.ts";
import type { Preflight } from "./preflight.ts";

/** A chat that a person has opened. */
export type OpenChat = Pick<Place, "channel" | "audience" | "threadId" | "subject">;

interface WarmUpDeps extends Basics<"db" | "lanes"> {
  preflight: Preflight;
  credentials: Credentials;
  runner: TurnRunner;
  toolServers(whose: { agent: Agent; audience: string }): GatewayServices["toolServers"];
}

/**
 * Starts a thread's process while a person is still typing. That goes through the thread's lane, so it happens where
 * the turn will run, and never beside one. It is only a hint: whatever is amiss, the turn finds and reports.
 */
export function createWarmUp({ db, lanes, preflight, credentials, runner, toolServers }: WarmUpDeps) {
  /** A process is bound to its thread's folder, so a thread that is yet to open gets its id ahead. */
  async function reserveThreadId(tx: Tx, chat: OpenChat): Promise<string> {
    const id = (await readMark(tx, nextThreadMark(chat))) ?? randomUUID();
    await saveMark(tx, nextThreadMark(chat), id);
    return id;
  }

  async function prepare(
    tx: Tx,
    { warm: channel, audience }: WarmUpWork,
    threadId: string,
  ): Promise<ProcessRequest | undefined> {
    const ready = await preflight(tx, { channel, origin_id: "", thread_id: threadId, audience, person: audience });
    if (!("agent" in ready)) return undefined;
    const { agent, credentialKind } = ready;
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

  return {
    request: (chat: OpenChat): Promise<void> =>
      transact(db, async (tx) => {
        const routing = await requireChannel(tx, chat.channel);
        if (routing.agent?.backend !== "programmatic") return;
        const threadId =
          (await namedThread(tx, { ...chat, text: "" }, routing))?.id ?? (await reserveThreadId(tx, chat));
        const lane = turnLane(threadId);
        if (await tx.selectFrom("work").select("id").where("lane", "=", lane).executeTakeFirst()) return;
        await lanes.add(tx, lane, { warm: chat.channel, audience: chat.audience });
      }),

    async run(work: Work, hint: WarmUpWork): Promise<void> {
      // Finished first, since a hint that fails must not keep a message waiting behind it.
      await transact(db, (tx) => lanes.finish(tx, work));
      const request = await transact(db, (tx) => prepare(tx, hint, work.owner));
      if (request) await runner.warm(request);
    },
  };
}
