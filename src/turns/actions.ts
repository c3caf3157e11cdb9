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
import type { CallKeys } from "./call-keys.ts";

const MAX_SENT_FILE_BYTES = 50 * 1024 * 1024;
const MAX_POSTS_PER_ATTEMPT = 50;

interface ActionsDeps {
  db: Db;
  messages: MessageStore;
  outbox: Outbox;
  enqueuer: Enqueuer;
  chains: Chains;
}

interface Task {
  to: string;
  text: string;
  subject?: string;
  correlationId?: string;
}

export type Actions = ReturnType<typeof createActions>;

/** What an agent can do in conversations in the course of a turn, within its own reach. */
export function createActions(
  deps: ActionsDeps,
  agent: Agent,
  about: TurnContext,
  readFile: ReadFile,
  { withKey }: CallKeys,
) {
  const { db, messages, outbox, enqueuer, chains } = deps;
  const chat = () => ({ channel: about.channel, threadId: about.thread_id, answerChannel: about.answer_channel });
  const scope = threadScope(about.thread_id);
  let posts = 0;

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
    await withKey([channel, text, ...files.flatMap(({ name, bytes }) => [name, bytes])], (key) => {
      const message = { key: postKey(about.id) + key, text, files, channel, sender: AGENT };
      return transactIn(db, scope, (tx) => outbox.post(tx, about, message));
    });
  }

  async function handOn({ to, text, subject, correlationId }: Task, sourceId: string): Promise<string> {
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
  }

  return {
    agent,
    audience: about.audience,
    withKey,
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
    async delegate(task: Task): Promise<string> {
      if (!agent.delegates.includes(task.to)) {
        throw new TandemError(
          "forbidden",
          `${agent.name} may delegate only to: ${agent.delegates.join(", ") || "nobody"}.`,
        );
      }
      return withKey([task.to, task.text, task.subject, task.correlationId], (key) => handOn(task, key));
    },
  };
}
