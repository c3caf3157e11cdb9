import type { Message } from "grammy/types";
import { MAX_FILE_BYTES, MAX_FILES, MAX_TEXT_BYTES } from "../../core/message.ts";
import { attachmentsOf, isCommand, wordsOf } from "./reading.ts";

// A gesture is what a person sends with one press: a message, an album, a long paste, or forwards with their comment.
// Telegram delivers it as separate messages, and nothing marks the last.

/** A client cuts a longer text, at the best break in the second half of this length. */
const TEXT_LIMIT = 4096;
/** Most cuts fall after this many characters. */
const NEAR_LIMIT = 3500;
/** A client drops the white space at a cut, and turns some marks into styles. */
const LOST_AT_CUT = 100;
/** How long to wait for a next part. `lone` is short, since most of those messages have none. */
const WAIT_MS = { lone: 200, forwards: 1000, album: 1500, paste: 2000 };
/** How far apart the dates of two parts can be. After downtime, these alone show what was sent together. */
const APART_SECONDS = { comment: 1, forwards: 2, paste: 3 };

interface Gesture {
  parts: Message[];
  /** How long a silence after the latest part shows that the gesture is whole. */
  waitMs: number;
}

const typedText = ({ text, forward_origin }: Message) => (forward_origin ? "" : (text ?? ""));
const senderOf = ({ from, sender_chat }: Message) => sender_chat?.id ?? from?.id;

export const inOneAlbum = (one: Message, other: Message) =>
  one.media_group_id !== undefined && one.media_group_id === other.media_group_id;

/** Whether a client has cut one text into these two. It cuts only what does not fit in one message. */
function isCut(last: Message, next: Message): boolean {
  const [before, after] = [typedText(last).length, typedText(next).length];
  return (
    before >= TEXT_LIMIT / 2 &&
    after > 0 &&
    before + after > TEXT_LIMIT - LOST_AT_CUT &&
    next.date - last.date <= APART_SECONDS.paste
  );
}

function continues(last: Message, next: Message): boolean {
  if (inOneAlbum(last, next) || isCut(last, next)) return true;
  if (!next.forward_origin) return false;
  const apart = next.date - last.date;
  return last.forward_origin ? apart <= APART_SECONDS.forwards : Boolean(last.text) && apart <= APART_SECONDS.comment;
}

/** What would be refused as one message goes on as a second. */
function hasRoom(messages: Message[], next: Message): boolean {
  const all = [...messages, next];
  const files = all.flatMap(attachmentsOf);
  const fileBytes = files.reduce((sum, { file_size = 0 }) => sum + file_size, 0);
  return (
    files.length <= MAX_FILES &&
    (fileBytes <= MAX_FILE_BYTES || messages.some((one) => inOneAlbum(one, next))) &&
    // The other half is room for the lines that name origins and links.
    Buffer.byteLength(all.map(wordsOf).join("")) <= MAX_TEXT_BYTES / 2
  );
}

function waitAfter(last: Message, isLone: boolean): number {
  if (last.media_group_id) return WAIT_MS.album;
  if (last.forward_origin) return isLone ? WAIT_MS.lone : WAIT_MS.forwards;
  if (typedText(last).length >= NEAR_LIMIT) return WAIT_MS.paste;
  // Any text may be the comment on a forward.
  return last.text ? WAIT_MS.lone : 0;
}

/** The gesture that `first` begins, as far as it has come. `later` is what waits behind it in its chat. */
export function gestureOf(first: Message, later: Message[], commands: string[]): Gesture {
  if (isCommand(first, commands)) return { parts: [first], waitMs: 0 };
  const others = later.filter((one) => one.message_id > first.message_id || inOneAlbum(one, first)).sort(byMessageId);
  const parts = [first];
  let last = first;
  let isCommandWaiting = false;
  let hasMovedOn = false;
  for (const message of others) {
    const isPlain = !isCommand(message, commands);
    isCommandWaiting ||= !isPlain;
    if (senderOf(message) !== senderOf(last)) continue;
    // The files of an album can be overtaken by what is typed after them.
    const isNext = hasMovedOn ? inOneAlbum(last, message) : isPlain && continues(last, message);
    if (isNext && hasRoom(parts, message)) {
      parts.push(message);
      last = message;
    } else {
      hasMovedOn = true;
    }
  }
  const isWhole = isCommandWaiting || (hasMovedOn && !last.media_group_id);
  return { parts, waitMs: isWhole ? 0 : waitAfter(last, parts.length === 1) };
}

export const byMessageId = (one: Message, other: Message) => one.message_id - other.message_id;

/** Makes one message of the parts of each paste. The entities keep their old offsets, which nothing reads. */
export function joinPastes(messages: Message[]): Message[] {
  const joined: Message[] = [];
  for (const [at, next] of messages.entries()) {
    const last = messages[at - 1];
    const start = last && isCut(last, next) && joined.pop();
    if (start) {
      const text = typedText(start) + droppedBetween(typedText(last), typedText(next)) + typedText(next);
      joined.push({ ...start, text, entities: [...(start.entities ?? []), ...(next.entities ?? [])] });
    } else {
      joined.push(next);
    }
  }
  return joined;
}

/** The white space that was likely dropped at a cut: the best kind of break in the half where a client looks for one. */
function droppedBetween(before: string, after: string): string {
  if (before.length >= TEXT_LIMIT || /\s$/.test(before) || /^\s/.test(after)) return "";
  return ["\n\n", "\n", " "].find((gap) => before.includes(gap, TEXT_LIMIT / 2)) ?? "";
}
