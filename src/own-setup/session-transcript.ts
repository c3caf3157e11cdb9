import { TandemError } from "../core/errors.ts";
import { jsonOrNothing } from "../core/parse.ts";
import { Entry, isInConversation, textsOfEntry, typedIn } from "../core/session-entry.ts";
import { decodeText, oneLine } from "../core/text.ts";

/** The entries to keep besides the conversation. All others hold the owner's own account, modes, queue and costs. */
const KEPT_BOOKKEEPING = ["summary", "last-prompt", "content-replacement"];

export interface Exchange {
  asked: string;
  answered: string;
}

/** Reads a transcript of Claude Code, and gives it anew as the session `sessionId`. Throws, naming the line, if it is damaged. */
export function readTranscript(bytes: Buffer, file: string, sessionId: string) {
  // A session that is still open may end in half a line, and even in half a character.
  const end = bytes.lastIndexOf("\n") + 1;
  const isCut = end > 0 && jsonOrNothing(bytes.toString("utf8", end)) === undefined;
  const lines = decodeText(isCut ? bytes.subarray(0, end) : bytes, file).split(/\r\n?|\n/);
  const entries = lines.flatMap((line, index) => {
    if (line.trim() === "") return [];
    const json = jsonOrNothing(line);
    if (!Entry.safeParse(json).success) {
      const fix = "Name a .jsonl file from ~/.claude/projects, or take that line out of a copy.";
      throw new TandemError(
        "invalid_request",
        `Line ${index + 1} of ${file} is no entry of a Claude Code session. ${fix}`,
      );
    }
    // The CLI gets the entry as it wrote it, with its keys in their order.
    return json as Entry;
  });
  closeGaps(entries);
  const kept = entries
    .filter((entry) => isInConversation(entry) || KEPT_BOOKKEEPING.includes(entry.type))
    .map((entry) => `${JSON.stringify({ ...entry, sessionId })}\n`);
  const exchanges = exchangesIn(entries);
  if (exchanges.length === 0)
    throw new TandemError("invalid_request", `Nobody has said anything in ${file}. Choose another session.`);
  return { ...describe(entries), exchanges, transcript: Buffer.from(kept.join("")) };
}

/** An entry whose parent is missing would cut off all that came before, so it follows the one above it. */
function closeGaps(entries: Entry[]): void {
  const conversation = entries.filter(isInConversation);
  const ids = new Set(conversation.map(({ uuid }) => uuid));
  for (const [index, entry] of conversation.entries())
    if (entry.parentUuid && !ids.has(entry.parentUuid)) entry.parentUuid = conversation[index - 1]?.uuid ?? null;
}

/** The title and the folder, from any pieces of a transcript. No title means that nobody has said anything in them. */
export function skimTranscript(text: string) {
  return describe(text.split("\n").flatMap((line) => Entry.safeParse(jsonOrNothing(line.trim())).data ?? []));
}

function describe(entries: Entry[]): { title: string; folder?: string } {
  const last = (key: "customTitle" | "aiTitle") => entries.findLast((entry) => entry[key])?.[key];
  const title =
    last("customTitle") ?? last("aiTitle") ?? entries.values().filter(isInConversation).map(typedIn).find(Boolean);
  return { title: oneLine(title ?? "", 80), folder: entries.find(({ cwd }) => cwd)?.cwd };
}

/** What was said on the way to the last entry. A branch that was rewound is not on that way. */
function exchangesIn(entries: Entry[]): Exchange[] {
  const byId = new Map(entries.filter(isInConversation).map((entry) => [entry.uuid, entry]));
  const path: Entry[] = [];
  let entry = entries.findLast(isInConversation);
  for (; entry; entry = byId.get(entry.parentUuid ?? entry.logicalParentUuid ?? "")) {
    path.push(entry);
    byId.delete(entry.uuid);
  }
  const exchanges: Exchange[] = [];
  for (const entry of path.reverse()) {
    const [asked, last] = [typedIn(entry), exchanges.at(-1)];
    if (asked) exchanges.push({ asked, answered: "" });
    else if (last && entry.type === "assistant")
      last.answered = [last.answered, ...textsOfEntry(entry)].join("\n\n").trim();
  }
  return exchanges;
}
