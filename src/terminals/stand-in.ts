import type { Inbound } from "../conversations/rows.ts";
import type { Row } from "../db/tables/work.ts";
import type { Terminal } from "./terminal.ts";

/** Spend, tools and chains are all booked to a message. This one, which is never stored, stands for a terminal. */
export function standInFor(terminal: Terminal, thread?: Row<"threads">): Inbound {
  const id = `terminal:${terminal.id}`;
  const channel = thread?.channel ?? terminal.agent.name;
  // The agent may be allowed only to read the thread's channel.
  const mayWrite = !terminal.agent.channels.some(({ name, access }) => name === channel && access === "read");
  const chat = mayWrite ? channel : terminal.agent.name;
  return {
    id,
    message_id: id,
    origin_id: id,
    source: "terminal",
    source_id: terminal.id,
    seq: 0,
    thread_id: thread?.id ?? "",
    subject: thread?.subject ?? null,
    channel,
    answer_channel: chat,
    notice_channel: chat,
    vault: terminal.agent.definedIn,
    direction: "inbound",
    author: "person",
    sender: "owner",
    task: "answer",
    state: "running",
    created_at: terminal.info().startedAt,
    text_json: '""',
    extra_json: "{}",
    in_reply_to: null,
    reason: null,
    hops: 0,
    begun: 0,
    cut: 0,
    faults_json: "{}",
    said_json: null,
    progress_id: null,
    parts_json: null,
    partial: 0,
    callback_json: null,
    rollover: null,
    stop: null,
  };
}
