import { randomUUID } from "node:crypto";
import { requireAgent } from "../agents/roster.ts";
import { requireChannel } from "../agents/routing.ts";
import type { Conclude } from "../conversations/conclude.ts";
import { type Enqueuer, writtenBy } from "../conversations/enqueue.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { type Inbound, turnLane, updateThread } from "../conversations/rows.ts";
import { getThread, threadFor } from "../conversations/threads.ts";
import { markUnseen } from "../conversations/unseen.ts";
import type { Agent } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import { AGENT, type Thread } from "../core/message.ts";
import { isWithin } from "../core/ports/sandbox.ts";
import { asCode, clip } from "../core/text.ts";
import { type Db, type Row, type Tx, transact } from "../db/database.ts";
import { realPathOf } from "../sandbox/host.ts";
import { resetSession, saveSession } from "../turns/checkpoints.ts";
import { listImportableSessions, readImportableSession } from "./importable-sessions.ts";
import { readTranscript } from "./session-transcript.ts";

/** The chat shows this many of the last exchanges. Claude has them all. */
const SHOWN = 20;
const SHOWN_LENGTH = 50_000;

interface ImportDeps {
  db: Db;
  enqueuer: Pick<Enqueuer, "store">;
  conclude: Conclude;
  outbox: Pick<Outbox, "notify">;
}

interface SessionImport {
  agent: string;
  /** Absent: the latest that was begun in the agent's workspace. */
  session?: string;
  /** Whose thread it becomes. */
  person: string;
  /** Whether it may take the place of the session that an agent's only thread has. */
  replace: boolean;
}

export type SessionImporter = ReturnType<typeof createSessionImporter>;

/** Has a thread go on from a copy of a session that the owner began in their own Claude Code. */
export function createSessionImporter({ db, enqueuer, conclude, outbox }: ImportDeps) {
  async function latestOf({ name, workspace }: Agent): Promise<string> {
    const [latest] = workspace ? await listImportableSessions(workspace) : [];
    if (latest) return latest.id;
    const cause = workspace
      ? `No session was begun in ${workspace}`
      : `${name} has no workspace to look for a session in`;
    throw new TandemError("not_found", `${cause}. Name one: \`tandem thread import ${name} --list\` shows them.`);
  }

  async function add({ agent: name, session, person, replace }: SessionImport): Promise<Thread> {
    const sessionId = randomUUID();
    const { file, bytes } = await readImportableSession(session ?? (await latestOf(await requireAgent(db, name))));
    const { title, folder, exchanges, transcript } = readTranscript(bytes, file, sessionId);

    return transact(db, async (tx) => {
      const agent = await requireAgent(tx, name);
      const routing = await requireChannel(tx, name);
      if (agent.backend === "attached" || routing.agent?.definitionId !== agent.definitionId)
        throw new TandemError(
          "conflict",
          `Tandem does not run ${name} in its own channel, so it has no session there. Choose another agent.`,
        );
      const place = { channel: name, audience: person, text: title };
      const thread = await threadFor(tx, place, routing);
      await requireFree(tx, thread, replace);

      const from = {
        ...place,
        ...(await writtenBy(tx, person)),
        threadId: thread.id,
        answerChannel: name,
        source: "claude-code",
      };
      let last: Inbound | undefined;
      for (const [index, { asked, answered }] of exchanges.slice(-SHOWN).entries()) {
        const inbound = await enqueuer.store(tx, {
          ...from,
          sourceId: `${sessionId}:${index}`,
          text: clip(asked, SHOWN_LENGTH),
        });
        if (!inbound) continue;
        if (!last) await resetSession(tx, thread.id, inbound.seq - 1);
        last = inbound;
        const reply = answered && { reply: clip(answered, SHOWN_LENGTH), sender: AGENT };
        await conclude(tx, inbound, { event: "answer", ...reply });
      }
      await saveSession(tx, thread.id, sessionId, transcript);
      await updateThread(tx, thread.id)
        .set({ agent: name, definition_id: agent.definitionId, last_turn_at: new Date().toISOString() })
        .execute();
      const notice = last && (await outbox.notify(tx, last, sessionId, noticeOf(agent, exchanges.length, folder)));
      if (notice) await markUnseen(tx, notice.id, thread);
      return getThread(tx, thread.id);
    });
  }

  return {
    add,
    /** Those that were begun in the agent's workspace or, if there are none, the latest of all. */
    async list(name: string) {
      const { workspace } = await requireAgent(db, name);
      const own = workspace ? await listImportableSessions(workspace) : [];
      return own.length > 0 ? own : listImportableSessions();
    },
  };
}

async function requireFree(tx: Tx, { id, channel, session_id, background_for }: Row<"threads">, replace: boolean) {
  const waiting = await tx.selectFrom("work").select("payload_json").where("lane", "=", turnLane(id)).execute();
  if (background_for !== null || waiting.some(({ payload_json }) => !("warm" in JSON.parse(payload_json))))
    throw new TandemError("conflict", `${channel} is at work in its only thread. Wait for that to end, or stop it.`);
  if (session_id !== null && !replace) {
    const fix = 'Add --replace ("replace" in the API) to go on from this one instead. The messages stay.';
    throw new TandemError("conflict", `${channel} has one thread, which has a session already. ${fix}`);
  }
}

/** For the person, and for Claude at its next turn. */
function noticeOf({ name, workspace }: Agent, exchanges: number, folder?: string): string {
  const isElsewhere = folder !== undefined && !(workspace && isWithin(folder, realPathOf(workspace)));
  return [
    `This thread goes on from a copy of a Claude Code session, now in the sandbox of ${name} and with its tools.`,
    exchanges > SHOWN && `Claude has all of it, and the chat shows the last ${SHOWN} of ${exchanges} messages.`,
    isElsewhere && `It was begun in ${asCode(folder)}, which is not this agent's workspace.`,
  ]
    .filter(Boolean)
    .join(" ");
}
