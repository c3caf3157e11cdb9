import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { REPO } from "./support/checkout.ts";
import { rowsOf } from "./support/manual.ts";

/** Rows of docs/limits.md, each with a file in src and the constants there whose values the row must give. */
const LIMITS = [
  ["A message's text", "core/message", "MAX_TEXT_BYTES"],
  ["A message's files", "core/message", "MAX_FILES MAX_FILE_BYTES"],
  ["A request that uploads files", "core/message", "MAX_UPLOAD_REQUEST_BYTES MAX_UPLOAD_BYTES"],
  ["A file's name", "core/files", "MAX_NAME_BYTES"],
  ["A page of messages or threads", "conversations/history", "PAGE_BYTES"],
  ["Attempts at one message", "turns/recover", "MAX_ATTEMPTS"],
  ["What Claude says in one turn", "claude/answer-recorder", "MAX_CHARACTERS"],
  ["Tool calls kept for one turn", "claude/answer-recorder", "MAX_TOOL_CALLS"],
  ["Messages that one turn posts", "turns/actions", "MAX_POSTS_PER_ATTEMPT"],
  ["A file that an agent sends", "turns/actions", "MAX_SENT_FILE_BYTES"],
  ["An image that Claude sees", "claude/content", "MAX_IMAGE_SIDE"],
  ["A HEIC photo that Claude sees", "claude/heic-decoder", "MAX_PIXELS"],
  ["A quoted message", "turns/prompt", "QUOTE_LENGTH"],
  ["An answer in a callback", "conversations/conclude", "CALLBACK_LENGTH"],
  ["Other posts that a turn is told about", "turns/prompt", "UNSEEN_LENGTH"],
  ["One line of Claude Code's output", "claude/output", "MAX_LINE_BYTES"],
  ["What one turn adds to its session", "claude/transcript", "MAX_CHECKPOINT_BYTES"],
  ["Background commands", "claude/pool/pool", "BACKGROUND_LIMIT_MS"],
  ["A system prompt", "agents/spec", "MAX_PROMPT_BYTES"],
  ["A folder of skills, subagents, commands or plugins", "sandbox/extensions", "MAX_ENTRIES MAX_DEPTH"],
  ["A project's `.mcp.json`", "workspaces/project-tools", "MAX_SERVERS"],
  ["An imported session", "own-setup/importable-sessions", "MAX_MIB"],
  ["Signing in to an MCP server", "remote-mcp/oauth", "ATTEMPT_MS"],
  ["Signing in to an MCP server", "remote-mcp/discovery-fetch", "TIMEOUT_MS MAX_ANSWER_BYTES"],
  ["Redirects by an MCP server", "gateway/mcp-relay", "MAX_REDIRECTS"],
  ["A test of an MCP server", "remote-mcp/list-tools", "DEADLINE_MS MAX_BYTES"],
  ["An agent's jobs for one person, or a member's jobs", "schedules/job-limits", "MAX_JOBS MIN_GAP_MINUTES"],
  ["A job's `when` command", "claude/job-checks", "LIMIT_SECONDS OUTPUT_KEPT"],
  ["An answer of `recall`", "memory/recall", "ANSWER_LENGTH"],
  ["Memory files", "memory/folder", "MAX_FILE_BYTES"],
  ["`/tmp` and `/dev/shm`", "sandbox/entry", "TMP_BYTES"],
  ["Disk space that agents must leave free", "sandbox/caps/disk", "MOST_RESERVED_BYTES"],
  ["Open through the gateway", "gateway/exchange", "connections proxied calls"],
  ["The body of such a call", "gateway/exchange", "bodyBytes heldBytes"],
  ["Previews", "claude/web-servers", "MOST_SERVERS"],
  ["Previews", "preview/proxy", "MOST_CONNECTIONS"],
  ["Repositories that an agent can commit in", "workspaces/baseline", "MAX_REPOSITORIES"],
  ["Repositories and protected paths together", "workspaces/baseline", "MAX_READ_ONLY"],
  ["Branches that one turn passes to you", "workspaces/git/exchange", "MAX_MOVED_BRANCHES"],
  ["A file in an undo snapshot", "workspaces/snapshots/scan", "MAX_FILE_BYTES MAX_IGNORED_BYTES"],
  ["A folder in an undo snapshot", "workspaces/snapshots/scan", "files bytes"],
  ["A list of changes", "workspaces/changes/diff", "MAX_FILES"],
  ["A diff in an approval", "approvals/edits", "MAX_FILE_BYTES MAX_CHANGED_LINES"],
  ["A checkout's `setup`", "claude/start/setup-command", "LIMIT_MINUTES"],
  ["Open pairing requests", "channels/pairing", "MOST_REQUESTS LIFE_MS"],
  ["Telegram answers", "transports/telegram/split", "PART_LENGTH PART_ENTITIES"],
  ["Slack answers", "transports/slack/send", "PART_LENGTH"],
  ["Discord answers", "transports/discord/send", "PART_LENGTH"],
  ["An incoming mail", "transports/email/listen", "MAX_MAIL_MB"],
  ["An incoming mail", "transports/email/head", "MAX_HEAD_KB"],
  ["The files of an outgoing mail", "transports/email/send", "MAX_FILES_MB"],
  ["Webhook deliveries", "http/api/channels", "MAX_HOOK_BYTES"],
  ["Webhook deliveries", "transports/webhook/channel", "MOST_PER_MINUTE"],
  ["Untrusted data in a message", "core/untrusted", "SHOWN_LENGTH"],
  ["A transcription", "speech/speech", "TIMEOUT_MS"],
  ["A recording dictated in the web app", "http/api/speech", "MAX_DICTATION_BYTES"],
  ["A note's text", "vault/capacity", "contentBytes"],
  ["A note's metadata", "vault/capacity", "metadataBytes metadataKeys metadataDepth"],
  ["Tags on a note", "vault/capacity", "tagsPerNote"],
  ["A note's id, tag or key", "vault/capacity", "nameLength"],
  ["A note's path", "vault/capacity", "pathLength"],
  ["A request to a vault", "vault/capacity", "requestBytes batch"],
  ["A file in a vault", "vault/capacity", "fileBytes"],
  ["A page of notes", "vault/capacity", "pageNotes pageBytes offset"],
  ["An answer of `query-notes`", "mcp/vault-tools", "PAGE_BYTES"],
  ["A query", "vault/capacity", "filters filterValues searchLength quotedWords"],
  ["Declared tags", "vault/capacity", "declaredTags declarationBytes"],
  ["Notes changed by renaming or deleting a tag", "vault/capacity", "retagged"],
  ["Links listed for a note", "vault/links/note-links", "MAX_LINKS MAX_BACKLINKS"],
  ["Folders as vaults", "vault/folder/folders", "MAX_FOLDERS"],
  ["An import of notes", "vault/transfer/spool", "MAX_ENTRIES MAX_BYTES"],
  ["Remote vaults", "vault/remote/admin", "MAX_VAULTS"],
  ["A request to a remote vault", "vault/remote/wire", "TIMEOUT_MS FILE_TIMEOUT_MS"],
  ["A message, definition or job in a remote vault", "vault/remote/poll", "MAX_NOTE_BYTES"],
  ["Any other JSON request", "http/route", "MAX_BODY_BYTES"],
  ["JSON values in any request", "core/json-body", "MAX_VALUES"],
  ["A slow reader of an event stream", "http/event-stream", "MAX_BACKLOG_BYTES"],
  ["A person's name and shared tags", "core/person", "MAX_NAME_LENGTH"],
  ["A link that signs a person in", "auth/tokens", "INVITATION_SECONDS"],
  ["An OAuth request", "http/oauth/routes", "MAX_BODY_BYTES"],
  ["OAuth registrations", "auth/oauth/records", "MAX_UNAPPROVED UNAPPROVED_SECONDS"],
  ["Attached sessions on a channel", "attached/presence", "MAX_CONNECTED MAX_REMEMBERED"],
  ["A wait in `next-message`", "core/ports/attached", "MAX_WAIT_SECONDS"],
  ["A message pushed to an attached session", "attached/describe", "PUSHED_LENGTH"],
  ["Permission prompts from attached sessions", "attached/relay", "MAX_WAITING"],
  ["Terminals", "terminals/terminals", "MAX_TERMINALS"],
  ["Viewers of one terminal", "terminals/screen", "MAX_VIEWERS"],
  ["A terminal's size", "core/ports/terminal", "MAX_CELLS"],
  ["A terminal's scrollback", "terminals/screen", "SCROLLBACK_BYTES"],
  ["A terminal's input", "http/terminal-socket", "MAX_FRAME_BYTES"],
  ["The stored log", "operations/log-file", "MAX_BYTES"],
  ["Nested folders in a backup", "operations/backup", "MAX_DEPTH"],
  ["A private folder that follows a thread", "folder-sync/disk", "bytes entries"],
];

/** In bytes or milliseconds, as the page and the names of constants spell them. */
const UNITS = {
  ...{ KB: 2 ** 10, MB: 2 ** 20, MIB: 2 ** 20, GB: 2 ** 30 },
  ...{ SECOND: 1000, MINUTE: 60_000, HOUR: 3_600_000, DAY: 86_400_000 },
};
const sizeOf = (word) => UNITS[word.toUpperCase().replace(/S$/, "")] ?? 1;

const amountsIn = (text) =>
  [...text.matchAll(/(\d[\d,]*) ?(\w*)/g)].map(([, digits, unit]) => Number(digits.replaceAll(",", "")) * sizeOf(unit));

/** Most limits are private to their module, so this reads them from its text. */
function constantIn(file, name) {
  const source = readFileSync(join(REPO, `src/${file}.ts`), "utf8");
  const [, sum] = new RegExp(`\\b${name}(?: =|:) ([\\dA-Z][\\w */]*)[;,}]`).exec(source) ?? [];
  if (!sum) throw new Error(`src/${file}.ts has no number named ${name}.`);
  return (
    runInNewContext(sum, { ...UNITS, DAY_SECONDS: 86_400 }) *
    sizeOf(name.includes("_PER_") ? "" : name.split("_").at(-1))
  );
}

test("docs/limits.md gives the values that the code has", () => {
  const rows = new Map(rowsOf("docs/limits.md"));
  const wrong = LIMITS.flatMap(([what, file, names]) =>
    names
      .split(" ")
      .filter((name) => !amountsIn(rows.get(what) ?? "").includes(constantIn(file, name)))
      .map((name) => `"${what}" says "${rows.get(what)}", but ${name} in src/${file}.ts is ${constantIn(file, name)}`),
  );
  expect(wrong).toEqual([]);
});
