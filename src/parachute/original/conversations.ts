import { randomUUID } from "node:crypto";
import { join } from "node:path";
import pLimit from "p-limit";
import { TANDEM } from "../../core/message.ts";
import { type ListedNote, MIRRORS, pathSegment, TAGS, textField } from "../../core/ports/vault.ts";
import { noteKey, parseNoteKey } from "../../core/ports/vaults.ts";
import { oneLine } from "../../core/text.ts";
import { ownersChat } from "./channels.ts";
import type { ImportRun } from "./import-run.ts";
import { agentOn, mainThreadPath, nameInTandem, type OldAgent } from "./old-agents.ts";
import { copyWork, findTranscripts, isInUse, readTranscript, workFiles } from "./private-folder.ts";
import type { PastConversation, ThreadAddress } from "./threads.ts";

/** As many as Parachute Agent's chat showed. */
const MAX_MESSAGES = 200;
const READS_AT_ONCE = 8;

/** Brings an agent's conversations and its files. */
export async function importHistory(run: ImportRun, agent: OldAgent, agents: OldAgent[]): Promise<void> {
  const { name, definitionId } = agent;
  if (definitionId === undefined) return;
  const isOwn = (folder: string) =>
    folder === name || (folder.startsWith(`${name}--`) && !agents.some((other) => other.name === folder));
  /** By subject as a path spells it, which is empty for the agent's main folder. */
  const folders = new Map(
    run.old.folders
      .filter(isOwn)
      .map((folder) => [folder.slice(name.length + 2), join(run.old.folder, "sessions", folder)]),
  );

  const isMultiThreaded = /multi|one-shot|per-thread/.test(String(agent.note?.metadata.mode ?? agent.spec?.mode));
  const address = await threadAddressOf(run, agent, agents);
  // The other sessions of a multi-threaded agent each lasted for one message.
  for (const leaf of isMultiThreaded ? folders.keys().filter(Boolean) : [""]) {
    const subject = leaf ? subjectSpelt(agent, leaf) : undefined;
    const what = `conversation of ${name}${leaf && ` on ${leaf}`} in ${address.channel}`;
    const conversation = { ...address, ...(subject && { subject, chat: undefined }), agent: name, definitionId };
    await run.attempt(what, () => importConversation(run, what, agent, conversation, folders.get(leaf)));
  }
  await run.attempt(`files of ${name}`, () => importFiles(run, name, definitionId, folders));
}

/** An agent had one session for all who wrote to it. On Telegram, where each chat now has its own, the owner gets it. */
async function threadAddressOf(run: ImportRun, agent: OldAgent, agents: OldAgent[]): Promise<ThreadAddress> {
  const channel = agent.wokenBy ?? run.old.channels.find(({ name }) => agentOn(name, agents) === agent);
  const chat = channel?.transport === "telegram" ? await ownersChat(run, channel) : undefined;
  // An `http-ui` channel would forget the conversation at the next start.
  const isKept = channel && (channel.transport === "vault" || chat !== undefined);
  return isKept ? { channel: nameInTandem(channel, agents), chat } : { channel: agent.name };
}

async function importConversation(
  run: ImportRun,
  what: string,
  agent: OldAgent,
  whose: ThreadAddress & Pick<PastConversation, "agent" | "definitionId">,
  folder: string | undefined,
): Promise<void> {
  const notePath = mainThreadPath(agent.name, agent.key) + (whose.subject ? `--${pathSegment(whose.subject)}` : "");
  const note = agent.threads.find(({ path }) => path === notePath);
  const field = (key: string) => textField(note?.metadata ?? {}, key);
  const transcripts = folder ? await findTranscripts(folder) : [];
  // The note names the session, or says that it was reset. Once Tandem has written to it, it no longer tells.
  const named = note && field("channel") === undefined ? (field("session") ?? "") : undefined;
  const transcript = transcripts.find(({ sessionId }) => sessionId === (named ?? sessionId));
  const messages = messagesOf(agent, whose.subject);
  if (!transcript && !note && messages.length === 0) return;

  const count = (key: string) => Math.max(0, Number(field(key)) || 0);
  const whole = (key: string) => Math.min(Math.round(count(key)), Number.MAX_SAFE_INTEGER);
  const lastSeen = transcript?.modified ?? new Date();
  const past: Omit<PastConversation, "messages"> = {
    ...whose,
    notePath,
    noteId: note?.id,
    session: named ? { id: randomUUID(), bytes: Buffer.alloc(0) } : undefined,
    startedAt: timeOf(field("started_at"), lastSeen),
    lastTurnAt: timeOf(field("last_turn_at"), lastSeen),
    turnCount: whole("turn_count"),
    usage: {
      inputTokens: whole("input_tokens"),
      outputTokens: whole("output_tokens"),
      costUsd: count("total_cost_usd"),
    },
  };

  await run.importItem({
    what,
    exists: await run.threads.hasSession(whose),
    async prepare() {
      const where = whose.chat ? `It goes on in the chat ${whose.chat},` : "It goes on";
      if (!transcript) return `${where} in a new session, since ${named ? "its transcript is gone" : "it had none"}.`;
      const { bytes, isCut } = await readTranscript(transcript);
      past.session = { id: transcript.sessionId, bytes };
      return `${where} from its Claude session.${isCut ? ` The last line of ${transcript.file} is cut off, and is left out.` : ""}`;
    },
    async write() {
      const textOf = async (id: string) => (await agent.vault?.reader.get(parseNoteKey(id).id))?.content ?? "";
      const withText = await pLimit(READS_AT_ONCE).map(messages, async (one) => ({
        ...one,
        text: await textOf(one.id),
      }));
      await run.threads.add({ ...past, messages: withText });
      if (!note?.byteSize || !agent.vault) return;
      const content = await textOf(noteKey(agent.vault.name, note.id));
      // The note's text was part of the prompt. It stays so for an agent with more than default reach only as the owner's word.
      const asItIs = { content, if_updated_at: note.updatedAt };
      await run.vaults.get(agent.vault.name).update(note.id, asItIs, { kind: "owner" });
      await run.vaults.caughtUp(agent.vault.name);
    },
  });
}

/** A folder's name has lost the spaces and marks of its subject. The messages still have them. */
function subjectSpelt(agent: OldAgent, leaf: string): string {
  const subjects = ownMessages(agent).map(({ metadata }) => textField(metadata, "subject"));
  return oneLine(subjects.findLast((subject) => subject && pathSegment(subject) === leaf) ?? leaf, 200);
}

function ownMessages({ key, vault }: OldAgent): ListedNote[] {
  const isOwn = ({ metadata }: ListedNote) => (textField(metadata, "agent") ?? textField(metadata, "channel")) === key;
  return vault?.notes?.messages.filter((note) => isOwn(note) && note.metadata[MIRRORS] === undefined) ?? [];
}

/** Up to the last reply. A later message may be a new one, which Tandem is about to answer. */
function messagesOf(agent: OldAgent, subject: string | undefined) {
  const key = (id: string | undefined) => id && noteKey(agent.vault?.name ?? "", id);
  const notes = ownMessages(agent);
  const asked = new Set(notes.filter(({ metadata }) => textField(metadata, "subject") === subject).map(({ id }) => id));
  const messages = notes
    .filter(({ id, metadata }) => !subject || asked.has(id) || asked.has(String(metadata.in_reply_to)))
    .map(({ id, tags, metadata, createdAt }) => {
      const isReply = tags.includes(TAGS.outbound) || metadata.direction === "outbound";
      const sender = textField(metadata, "sender");
      return {
        id: key(id) ?? id,
        direction: isReply ? ("outbound" as const) : ("inbound" as const),
        sender: isReply ? "session" : sender && sender !== TANDEM ? sender : "operator",
        ts: timeOf(textField(metadata, "ts") ?? createdAt, new Date()),
        inReplyTo: key(textField(metadata, "in_reply_to")),
      };
    });
  return messages
    .slice(0, messages.findLastIndex(({ direction }) => direction === "outbound") + 1)
    .slice(-MAX_MESSAGES);
}

async function importFiles(
  run: ImportRun,
  name: string,
  definitionId: string,
  folders: Map<string, string>,
): Promise<void> {
  const names = (await Array.fromAsync(folders.values(), workFiles)).flat();
  if (names.length === 0) return;
  const what = `files of ${name}`;
  const workspace = run.privateWorkspace(definitionId);
  // The agent could have left a link there for a copy to follow, so this is never overwritten.
  if ((await isInUse(workspace)) && !(await run.imported.has(what))) {
    return void run.remark(what, "skipped", `Its workspace is in use. Copy what it needs to ${workspace} yourself.`);
  }
  if (await isInUse(workspace)) return void run.remark(what, "unchanged", "An earlier import brought them.");
  await run.importItem({
    what,
    exists: false,
    prepare: () => `Its private workspace gets a copy of ${oneLine(names.join(", "), 200)}.`,
    write: () => copyWork(folders, workspace),
  });
}

function timeOf(text: string | undefined, fallback: Date): string {
  return new Date(Date.parse(text ?? "") || fallback).toISOString();
}
