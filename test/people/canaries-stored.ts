import { canariesIn } from "./canaries-world.ts";

// These read the database, so that no filter under test has a say in what the test knows.

const OF_MESSAGES = "join messages on messages.id = message_id where messages.audience = ?";
const NOT_SHARED = "coalesce(path, '') != 'Shopping'";

/** How to find each kind of name that an audience's things have. */
const NAMES = {
  thread: "select id as name, channel from threads where audience = ? order by started_at",
  subject:
    "select subject as name, channel from threads where audience = ? and subject is not null order by started_at",
  message: "select id as name, channel from messages where audience = ? and direction = 'inbound' order by seq",
  receipt: `select extra_json as name, channel from messages
    where audience = ? and sender = 'session' and extra_json like '%chat_id%' order by seq`,
  sendId: "select source_id as name, channel from messages where audience = ? and source like 'api:%' order by seq",
  file: `select files.id as name, channel from files ${OF_MESSAGES} order by seq`,
  approval: "select id as name, channel from approvals where audience = ? and state = 'pending' order by expires_at",
  job: "select job_id as name from jobs where audience = ? order by job_id",
  note: `select id as name from notes where audience = ? and ${NOT_SHARED} order by seq`,
  notePath: `select path as name from notes where audience = ? and path is not null and ${NOT_SHARED} order by seq`,
  deleted: "select note_id as name from note_edits where audience = ? and action = 'delete' order by seq",
  deletedFile: "select path as name from deleted_files where audience = ? order by at",
  storedFile:
    "select attachments.path as name from attachments join notes on notes.seq = note_seq where audience = ? order by attachments.seq",
};

/** The names of an audience's things, by kind. A name with a canary in it is left out, since its user would plant that. */
export function namesOf({ tandem }, audience) {
  const named = (query) => tandem.sql(query, audience.id).filter(({ name }) => canariesIn(name).length === 0);
  return Object.fromEntries(Object.entries(NAMES).map(([kind, query]) => [kind, named(query)]));
}

/** Leaves out what a delivery to Telegram changes, which may come at any time. */
const ROWS = [
  "select id, title, subject, session_id, recall_after, turn_count, summary from threads where audience = ?",
  "select id, thread_id, text_json, subject, state from messages where audience = ?",
  `select files.id, name, size from files ${OF_MESSAGES}`,
  "select id, state, input_json from approvals where audience = ?",
  "select job_id, spec_json, last_run_at from jobs where audience = ?",
  "select id, path, tags, content from notes left join note_contents on note_seq = seq where audience = ?",
  "select seq, before_json, content_json from note_edits where audience = ?",
  "select path, note_id from deleted_files where audience = ?",
  "select attachments.id, attachments.path from attachments join notes on notes.seq = note_seq where audience = ?",
];

/** All that is stored for an audience, a row to a string. */
export const rowsOf = ({ tandem }, audience) =>
  new Set(ROWS.flatMap((query) => tandem.sql(query, audience.id).map((row) => JSON.stringify(row))));
