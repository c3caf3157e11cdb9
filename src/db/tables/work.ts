import type { Generated } from "kysely";
import type { ApprovalState } from "../../core/events.ts";
import type { MessageState } from "../../core/message.ts";
import type { StopCode } from "../../core/reasons.ts";

// Times are ISO text. A `_json` column also serves for free text, which may hold the NUL that PostgreSQL refuses.

interface Work {
  id: Generated<number>;
  lane: string;
  /** Finds the row again, to cancel it. */
  key: string | null;
  payload_json: string;
  priority: number;
  due_at: string;
  attempt: Generated<number>;
  /** Attempts in a row that were begun and never ended. */
  failures: Generated<number>;
}

interface Definitions {
  note_id: string;
  /** The name in service. Null while nothing serves. */
  name: string | null;
  status: "enabled" | "pending" | "error" | "removed";
  reason: string | null;
  /** The note as last read, and what in it the owner did not write. */
  source_json: string;
  /** The most that the owner has granted. */
  approved_json: string | null;
  serving_json: string | null;
  pending_json: string;
  warnings_json: string;
  /** The digests of the MCP servers and hooks of its workspace that the owner has approved. */
  digests_json: Generated<string>;
}

interface Threads {
  id: string;
  channel: string;
  audience: string;
  /** Tells apart the threads that one audience has in one channel. */
  key: string;
  agent: string | null;
  /** The definition whose session this is. */
  definition_id: string | null;
  subject: string | null;
  title: string;
  note_path: string;
  /** With no bytes, the session was lost. */
  session_id: string | null;
  session_bytes: Generated<number>;
  /** The session's size at the last turn, and the size by which it is compacted. 0 while unknown. */
  context_tokens: Generated<number>;
  context_limit: Generated<number>;
  /** A recap goes back no further than this message: the last reset. */
  recall_after: Generated<number>;
  /** While its process has background tasks: the message that they began under. */
  background_for: string | null;
  turn_count: Generated<number>;
  input_tokens: Generated<number>;
  output_tokens: Generated<number>;
  cost_usd: Generated<number>;
  summary: Generated<string>;
  /** The text of the thread's note, and whether the owner wrote it. */
  instructions_json: string | null;
  /** Its own model and effort, and who chose each. */
  choices_json: Generated<string>;
  /** Set from `/plan` until a person says yes. `proposed`: the last reply is a plan that waits for that. */
  planning: "drafting" | "proposed" | null;
  started_at: string;
  last_turn_at: string | null;
  /** It counts as archived until its next turn. */
  archived_at: string | null;
}

interface Messages {
  seq: Generated<number>;
  id: string;
  /** With `source_id`, what makes a repeat of this message the same message. */
  source: string;
  source_id: string;
  thread_id: string;
  channel: string;
  /** Its thread's, except for a notice that is addressed to someone else. */
  audience: string;
  /** Who wrote it, or for whom it was written. Its cost goes on their budget. */
  person: string;
  /** The agent whose conversation it is part of, which alone can recall it. A thread can pass from one to another. */
  definition_id: string | null;
  /** Where its note is, or is to go. */
  vault: Generated<string>;
  direction: "inbound" | "outbound";
  sender: string;
  text_json: string;
  /** Of a reply that is more than one text. */
  parts_json: string | null;
  partial: Generated<number>;
  subject: string | null;
  extra_json: string;
  in_reply_to: string | null;
  /** Null for an outbound message. Only `changeState` in message-store.ts changes it. */
  state: MessageState | null;
  reason_json: string | null;
  created_at: string;
}

/** How an inbound message is to be answered, and how far that has come. */
interface Turns {
  message_id: string;
  author: "person" | "schedule" | "agent" | "automation";
  /** `none`: it was dealt with as it came, like `/status` or the answer to a question. */
  task: "answer" | "steer" | "plan" | "compact" | "reset" | "undo" | "none";
  answer_channel: string;
  /** The channel in which a person hears of it: the one in which its chain of messages began, if a person is there. */
  notice_channel: string | null;
  /** The message that set off this chain of messages between agents, and the distance from it. */
  origin_id: string;
  hops: number;
  callback_json: string | null;
  /** How often unfinished work on it has been committed. After the first, an attempt only nudges. */
  commits: Generated<number>;
  /** What Claude said in that work, until it is posted. */
  said_json: string | null;
  /** The idempotency keys of the calls that have succeeded in that work. */
  call_keys_json: string | null;
  /** Names the latest progress that was committed while Claude waited for subagents. Null again once they have all finished in an attempt that failed. */
  progress_id: string | null;
  /** 1 after an attempt that may have had effects was rolled back. */
  lost_attempt: Generated<number>;
  /** Why the next attempt is to begin a new session. */
  new_session_reason: string | null;
  /** How often it has met each kind of failure. */
  faults_json: Generated<string>;
  /** 1 while its voice notes are yet to be transcribed. Nobody answers it meanwhile. */
  awaits_words: Generated<number>;
  /** 1 if it was written in the web app, whose reader is alerted when its answer goes unread. */
  from_app: Generated<number>;
  /** Why the turn is to stop. */
  stop: StopCode | null;
  /** Null until Claude calls a tool for it, since there is nothing to undo before. */
  undo_state: "standing" | "undone" | null;
}

interface Spend {
  id: Generated<number>;
  day: string;
  definition_id: string;
  agent: string;
  message_id: string;
  origin_id: string;
  person: string;
  model: string;
  input_tokens: number;
  output_tokens: number;
  cost_usd: number;
}

interface Approvals {
  id: string;
  /** The inbound message that it is for. One that a client relays between messages has its own notice here. */
  message_id: string;
  /** Null for one that an attached client relays. */
  definition_id: string | null;
  agent: string;
  channel: string;
  /** Who is shown it, and who of them decides. */
  audience: string;
  approver: string;
  tool: string;
  input_json: string;
  state: ApprovalState;
  /** The answers to a question, or the words that came with a denial. */
  answer_json: string | null;
  /** 1 once a turn has been given the verdict. */
  spent: Generated<number>;
  /** 1 if `askBefore` or a rule of the workspace asks for it. */
  by_rule: Generated<number>;
  /** The rules that "always" stores. Null if it can only be allowed once. */
  always_json: string | null;
  /** What an edit would change. */
  diff_json: string | null;
  /** The bot that has put it to its approver too, since it went unread. */
  also_in: string | null;
  /** The id of the person who answered it. */
  decided_by: string | null;
  created_at: string;
  expires_at: string;
}

interface Jobs {
  note_id: string;
  job_id: string;
  audience: string;
  spec_json: string;
  next_run_at: string | null;
  last_run_at: string | null;
  last_status: string | null;
  last_message_id: string | null;
}

interface Tokens {
  id: string;
  hash: string;
  principal_json: string;
  /** A ticket opens one event stream, and a link makes one sign-in. */
  kind: "bearer" | "sign-in" | "ticket" | "link" | "download";
  /** A bearer's name. For a sign-in, the browser that has it. For a download, the file. */
  label: string | null;
  created_at: string;
  expires_at: string;
}

export interface WorkTables {
  migrations: { version: number; applied_at: string };
  settings: { key: string; value_json: string };
  secrets: {
    kind: string;
    scope: string;
    name: string;
    sealed: Uint8Array;
    /** The agent's name at the time of sealing, if it has been renamed since while the key was away. */
    sealed_for: string | null;
    /** 1 if it was stored while no agent in service had the name. It is then not a removed agent's. */
    for_next_agent: number;
    /** The `SecretUse` of a variable that has hosts. It is not sealed, so it outlasts a lost key. */
    use_json: string | null;
  };
  tokens: Tokens;
  /** Where a signed-in browser takes pushes. It goes with the sign-in. */
  push_subscriptions: { sign_in_id: string; person: string; endpoint: string; keys_json: string };
  work: Work;
  definitions: Definitions;
  threads: Threads;
  /** The id that an audience's next thread in a channel will have, once a process has been started for it. */
  next_threads: { channel: string; audience: string; thread_id: string };
  messages: Messages;
  turns: Turns;
  files: {
    id: string;
    message_id: string;
    position: number;
    name: string;
    mime_type: string;
    size: number;
    digest: string;
  };
  blobs: { digest: string; start: number; bytes: Uint8Array };
  /** The messages that a chat shows, and that the session of its thread does not have yet. */
  unseen: { message_id: string; channel: string; thread_key: string };
  /** A thread's messages that someone has yet to read in the web app, from the first to the last. */
  unread: { thread_id: string; audience: string; first_seq: number; last_id: string };
  /** Where in its messages a thread was given a new session on request. */
  resets: { thread_id: string; after_seq: number };
  checkpoints: { thread_id: string; position: number; bytes: Uint8Array };
  events: { seq: Generated<number>; message_id: string; at: string; event_json: string };
  spend: Spend;
  /** The sums of `spend`. */
  daily_spend: Omit<Spend, "id" | "message_id" | "origin_id" | "model">;
  /** One row. See `cache.ts`. */
  cache_stamp: { stamp: string };
  holds: { scope: string; episode: string; reason_json: string; since: string; until: string };
  approvals: Approvals;
  /** `tool` holds a rule: a tool's name, perhaps with a pattern. */
  allowed_tools: { definition_id: string; tool: string };
  jobs: Jobs;
  /** Job notes that are sound in themselves, and wait for an agent, a channel, a grant or a free id. */
  refused_jobs: { note_id: string; source_json: string };
}
