import { z } from "zod";
import { hasCode, TandemError } from "../../core/errors.ts";
import { type LinkSpan, linkKey } from "../../core/link-spans.ts";
import { type Note, type NotePatch, TAGS, type Vault, type Writer } from "../../core/ports/vault.ts";
import { createLinkResolver, distinctLinks, replaceLinks, spellingOf } from "../markdown/links.ts";
import { forText } from "../markdown/long-texts.ts";
import { isAgentTag } from "../tags.ts";
import { createNoteResolver, fileOf, relativeTo, retarget, startsRelative, writeTarget } from "./link-text.ts";

const MAX_ATTEMPTS = 5;

export const Relinked = z.object({
  links: z.int().describe("How many links were rewritten."),
  notes: z.int().describe("In how many notes."),
  left: z.int().describe("How many links could not be."),
});
type Relinked = z.infer<typeof Relinked>;

/** Gives the target that a link in this note is to have from now on. */
type Redirect = (link: LinkSpan, source: Note) => string;

/** Runs a write that may move the note `ref`. If it does, rewrites the links that would otherwise lead elsewhere. */
export async function keepingLinks(
  vault: Vault,
  ref: string,
  writer: Writer,
  write: () => Promise<Note>,
): Promise<Note & { relinked?: Relinked }> {
  const before = await vault.get(ref);
  let after = await write();
  if (before?.id !== after.id || !before.path || !after.path || before.path === after.path) return after;
  const relinked = { links: 0, notes: 0, left: 0 };
  // Links to a namesake of the new path may now lead to this note, so they are looked at too.
  const names = [before.path, after.path].map(fileOf);
  const { redirect, audience } = await planMove(vault, before, after);
  // The same link can mean another note to another audience, which must not learn the new name either.
  const others = (await vault.notesLinkingTo(names)).filter((head) => head.audience === audience);
  for (const id of new Set([after.id, ...others.map((head) => head.id)])) {
    const { note, links, left } = await rewriteNote(vault, id, redirect, writer);
    if (note?.id === after.id) after = note;
    relinked.links += links;
    relinked.notes += Math.sign(links);
    relinked.left += left;
  }
  return { ...after, relinked };
}

async function planMove(vault: Vault, before: Note, after: Note) {
  const [oldFile, newFile] = [fileOf(before.path), fileOf(after.path)];
  // A link that came with the move is written for the new place already.
  const ownLinks = await forText(before.content)("targetsOf", before);
  const namesakes = await vault.notesNamed([oldFile, newFile, ...ownLinks]);
  const { audience } = namesakes.find(({ id }) => id === after.id) ?? {};
  const others = namesakes.filter(({ id }) => id !== after.id);
  const filesFor = (isMoved: boolean) =>
    others.flatMap((head) => (isMoved || head.audience === audience ? fileOf(head.path) : []));
  const resolvers = (files: string[]) => ({
    was: createNoteResolver([oldFile, ...files]),
    now: createNoteResolver([newFile, ...files]),
  });
  const [forMoved, forOthers] = [resolvers(filesFor(true)), resolvers(filesFor(false))];
  const places = new Map<string, string | undefined>();
  for (const link of ownLinks)
    if (!forMoved.was(link, oldFile)) places.set(link, (await vault.linkedFile(link, oldFile))?.place);
  const keys = [oldFile, newFile].map(linkKey);

  const redirect: Redirect = (one, source) => {
    const { link } = one;
    const isMoved = source.id === after.id;
    if (isMoved ? !ownLinks.has(link) : !keys.includes(linkKey(link))) return link;
    const from = fileOf(source.path);
    const wasFrom = isMoved ? oldFile : from;
    const { was, now } = isMoved ? forMoved : forOthers;
    const to = was(link, wasFrom);
    if (to) return retarget(one, { from: wasFrom, to }, { from, to: to === oldFile ? newFile : to }, now);
    // A relative link to what is not there, or not in sight, still names a place.
    const place = isMoved && (places.get(link) ?? (startsRelative(link) && relativeTo(oldFile, link)));
    if (!place || place.startsWith("../")) return link;
    return retarget(one, { from: wasFrom, to: place }, { from, to: place }, createLinkResolver([place]));
  };
  return { redirect, audience };
}

/** One ordinary write. The move has been made, so a note that refuses it is only counted. */
async function rewriteNote(vault: Vault, id: string, redirect: Redirect, writer: Writer) {
  for (let attempt = 1; ; attempt++) {
    let found = 0;
    try {
      const note = await vault.get(id);
      if (!note || note.tags.includes(TAGS.message)) return { links: 0, left: 0 };
      const { patch, links, left } = await rewrite(note, redirect);
      found = links + left;
      if (wouldVouchFor(note)) return { links: 0, left: found };
      return { note: links > 0 ? await vault.update(id, patch, writer) : note, links, left };
    } catch (error) {
      if (!(error instanceof TandemError)) throw error;
      if (!hasCode(error, "conflict") || attempt === MAX_ATTEMPTS) return { links: 0, left: found || 1 };
    }
  }
}

/** Tandem acts on a waiting message, or a note that it has refused, as the word of whoever wrote it last. */
const wouldVouchFor = ({ tags, metadata }: Note) =>
  tags.includes(TAGS.inbound) || (tags.some(isAgentTag) && metadata.status === "error");

async function rewrite(note: Note, redirect: Redirect): Promise<{ patch: NotePatch; links: number; left: number }> {
  const counts = { links: 0, left: 0 };
  function newTargets(links: ReturnType<typeof distinctLinks>): Map<string, string> {
    const targets = new Map<string, string>();
    for (const one of links) {
      const link = redirect(one, note);
      if (link === one.link) continue;
      const spelt = writeTarget(link, one.syntax);
      counts[spelt === undefined ? "left" : "links"] += one.count;
      if (spelt !== undefined) targets.set(spellingOf(one), spelt);
    }
    return targets;
  }
  const inText = (text: string) => replaceLinks(text, newTargets(distinctLinks(text)));
  const inValue = (value: unknown): unknown =>
    JSON.parse(JSON.stringify(value), (_key, inner) => (typeof inner === "string" ? inText(inner) : inner));

  // An owner approves a field by stating it, and a text by replacing it whole. A rename must do neither.
  const read = forText(note.content);
  const content = await read("replaceLinks", note.content, newTargets(await read("distinctLinks", note.content)));
  const fields = Object.entries(note.tags.some(isAgentTag) ? {} : note.metadata).flatMap(([key, value]) => {
    const earlier = counts.links;
    const next = inValue(value);
    return counts.links > earlier ? [[key, next]] : [];
  });
  const patch = {
    ...(content !== note.content && { content_edit: { old_text: note.content, new_text: content } }),
    ...(fields.length > 0 && { metadata: Object.fromEntries(fields) }),
    if_updated_at: note.updatedAt,
  };
  return { patch, ...counts };
}
