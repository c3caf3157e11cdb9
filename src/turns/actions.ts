import { createHash } from "node:crypto";
import { basename } from "node:path";
import mime from "mime";
import { requireAgent } from "../agents/roster.ts";
import { channelAccess } from "../agents/routing.ts";
import type { Chains } from "../conversations/chains.ts";
import { type Cause, checkSize, type Enqueuer, findAccepted, type Incoming } from "../conversations/enqueue.ts";
import { type PageQuery, pageOfMessages } from "../conversations/history.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { postKey } from "../conversations/replies.ts";
import { callbackOf, type TurnContext, threadScope } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { only } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import { AGENT, type FileContent } from "../core/message.ts";
import type { ReadFile } from "../core/ports/turn.ts";
import type { Db } from "../db/database.ts";
import { transactIn } from "../db/scoped-writes.ts";
import { findPerson, mayUse } from "../people/people.ts";

const MAX_SENT_FILE_BYTES = 50 * 1024 * 1024;
const MAX_POSTS_PER_ATTEMPT = 50;

interface ActionsDeps {
  db: Db;
  messages: MessageStore;
  outbox: Outbox;
  enqueuer: Enqueuer;
  chains: Chains;
}

export type Actions = ReturnType<typeof createActions>;

/** What an agent can do in conversations in the course of a turn, within its own reach. */
export function createActions(deps: ActionsDeps, agent: Agent, about: TurnContext, readFile: ReadFile) {
  const { db, messages, outbox, enqueuer, chains } = deps;
  const chat = () => ({ channel: about.channel, threadId: about.thread_id, answerChannel: about.answer_channel });
  const scope = threadScope(about.thread_id);
  let posts = 0;

  const callsByDigest = new Map<string, number>();

  /**
   * Names a call by what it says and how often it has been made since the last commit. An attempt that was rolled back
   * gives its calls the same keys again, so they take effect once, while a call that is made twice takes effect twice.
   */
  function keyFor(...parts: (string | Uint8Array | undefined)[]): string {
    const hash = createHash("sha256").update(`${about.id}:${about.commits}:`);
    for (const part of parts) hash.update(`${part?.length}:`).update(part ?? "");
    const digest = hash.copy().digest("hex");
    const count = (callsByDigest.get(digest) ?? 0) + 1;
    callsByDigest.set(digest, count);
    return hash.update(String(count)).digest("hex");
  }

  async function checkAccess(channel: string, needed: "read" | "write"): Promise<void> {
    const access = await channelAccess(db, agent, channel);
    if (access === "write" || access === needed) return;
    throw new TandemError(
      "forbidden",
      `${agent.name} may not ${needed} the channel ${channel}. Its owner can grant that under "channels".`,
    );
  }

  async function post(text: string, files: FileContent[], channel = about.answer_channel): Promise<void> {
    if (channel !== about.answer_channel) await checkAccess(channel, "write");
    checkSize({ text, files });
    if (++posts > MAX_POSTS_PER_ATTEMPT) {
      throw new TandemError(
        "limit_reached",
        `One turn may send ${MAX_POSTS_PER_ATTEMPT} messages. Put the rest in your answer.`,
      );
    }
    const key = postKey(about.id) + keyFor(channel, text, ...files.flatMap(({ name, bytes }) => [name, bytes]));
    await transactIn(db, scope, (tx) => outbox.post(tx, about, { key, text, files, channel, sender: AGENT }));
  }

  return {
    agent,
    audience: about.audience,
    keyFor,
    /** The chat that the agent is working in. */
    get here() {
      return { ...chat(), messageId: about.id, person: about.person };
    },

    async listMessages({
      channel = about.channel,
      ...page
    }: Omit<PageQuery, "channel" | "audiences"> & { channel?: string }) {
      await checkAccess(channel, "read");
      return pageOfMessages(db, { ...page, channel, audiences: only(about.audience), isForAgent: true });
    },

    sendMessage: (text: string, channel?: string) => post(text, [], channel),

    async sendFile(path: string, caption = "", channel?: string): Promise<void> {
      const bytes = await readFile(path, MAX_SENT_FILE_BYTES);
      await post(
        caption,
        [{ name: basename(path), mimeType: mime.getType(path) ?? "application/octet-stream", bytes }],
        channel,
      );
    },

    /** A place in this message's chain for one more message. */
    async extendChain(): Promise<Cause> {
      const step = await transactIn(db, scope, (tx) => chains.extend(tx, about));
      if ("refused" in step) throw new TandemError("limit_reached", step.refused);
      return step.cause;
    },

    /** Asks another agent. Its answer comes back to this thread as a callback with the returned correlation id. */
    async delegate({
      to,
      text,
      subject,
      correlationId,
    }: {
      to: string;
      text: string;
      subject?: string;
      correlationId?: string;
    }) {
      if (!agent.delegates.includes(to)) {
        throw new TandemError(
          "forbidden",
          `${agent.name} may delegate only to: ${agent.delegates.join(", ") || "nobody"}.`,
        );
      }
      const sourceId = keyFor(to, text, subject, correlationId);
      const correlation = correlationId ?? sourceId.slice(0, 12);
      const incoming: Incoming = {
        channel: to,
        audience: about.audience,
        person: about.person,
        text,
        subject,
        source: "delegation",
        sourceId,
        author: "agent",
        sender: `agent:${agent.name}`,
        callback: { ...chat(), correlationId: correlation, next: callbackOf(about) },
      };
      // The refusal is returned, not thrown, so that the notice about it commits.
      const refused = await transactIn(db, scope, async (tx) => {
        const [delegate, asker] = [await requireAgent(tx, to), await findPerson(tx, about.person)];
        if (!mayUse(asker, delegate))
          throw new TandemError(
            "forbidden",
            `${to} is not shared with ${asker?.name}, for whom you work. The owner can share it.`,
          );
        if (await findAccepted(tx, incoming)) return undefined;
        const step = await chains.extend(tx, about);
        if ("refused" in step) return step.refused;
        const extra = {
          reply_to: about.channel,
          correlation_id: correlation,
          delegation_depth: String(step.cause.hops),
        };
        const task = await enqueuer.enqueue(tx, { ...incoming, cause: step.cause, extra });
        if (task) await messages.record(tx, about, { kind: "handed_on", to, id: task.id });
        return undefined;
      });
      if (refused) throw new TandemError("limit_reached", refused);
      return correlation;
    },
  };
}
