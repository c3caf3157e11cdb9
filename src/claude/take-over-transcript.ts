import { randomUUID } from "node:crypto";
import { jsonOrNothing } from "../core/parse.ts";
import type { TerminalMessage } from "../core/ports/terminal.ts";
import { Entry, isInConversation, textsOfEntry, typedIn } from "../core/session-entry.ts";
import { createTimeSlicer } from "../core/time-slices.ts";

/** An entry of the interactive CLI's conversation. Its bookkeeping has no such field, and `claude -p` another value. */
export const SPOKEN = '"entrypoint":"cli"';
const REMINDER = "<system-reminder>";

/** The lines of a transcript, each with its line end. */
async function* linesOf(bytes: Buffer): AsyncGenerator<Buffer> {
  const giveWay = createTimeSlicer();
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    end = bytes.indexOf("\n", start) + 1 || bytes.length;
    yield bytes.subarray(start, end);
    await giveWay();
  }
}

/** What the person at the keyboard and Claude have said in these lines. */
export async function messagesIn(bytes: Buffer): Promise<TerminalMessage[]> {
  const said: TerminalMessage[] = [];
  for await (const line of linesOf(bytes)) {
    const entry = line.includes(SPOKEN) ? Entry.safeParse(jsonOrNothing(line.toString())).data : undefined;
    if (!entry?.uuid || !isInConversation(entry)) continue;
    const isClaudes = entry.type === "assistant";
    const text = isClaudes ? textsOfEntry(entry).join("\n\n").trim() : typedIn(entry);
    if (text) said.push({ id: entry.uuid, isClaudes, text });
  }
  return said;
}

/** Gives each of Tandem's prefaces an entry of its own, of the kind that the model gets and the interactive CLI does not show. */
export async function hidePrefaces(bytes: Buffer): Promise<Buffer> {
  const lines = await Array.fromAsync(linesOf(bytes), (line) => {
    const json = line.includes(REMINDER) ? jsonOrNothing(line.toString()) : undefined;
    if (!Entry.safeParse(json).success) return line;
    // Parsing would drop the fields of its blocks that it does not know.
    const entry = json as Entry;
    const [preface, ...rest] = Array.isArray(entry.message?.content) ? entry.message.content : [];
    if (entry.type !== "user" || entry.isMeta || !preface?.text?.startsWith(REMINDER)) return line;
    const withContent = (content: unknown[]) => ({ ...entry, message: { ...entry.message, content } });
    const hidden = { ...withContent([preface]), isMeta: true, uuid: rest.length > 0 ? randomUUID() : entry.uuid };
    const shown = rest.length > 0 ? [{ ...withContent(rest), parentUuid: hidden.uuid }] : [];
    return Buffer.from([hidden, ...shown].map((one) => `${JSON.stringify(one)}\n`).join(""));
  });
  return Buffer.concat(lines);
}
