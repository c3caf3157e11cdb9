import { FIRST_OWNER, ownAudience } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { SharedTag } from "../core/person.ts";
import type { Note, NoteDraft, TagDeclaration, VaultLimits, VaultView } from "../core/ports/vault.ts";
import { cleanPath } from "./input.ts";
import { bareTag, isAgentTag, withDescendants } from "./tags.ts";

const TANDEMS_FOLDERS = /^(channel|Channels|Threads|Agents)\//i;

/** Who, if anyone, is kept from `#agent/*` notes. */
export function confinedAgent(limits: VaultLimits): VaultLimits["agent"] {
  return limits.access === "admin" && audienceOf(limits) === FIRST_OWNER ? undefined : limits.agent;
}

/** The audience that a caller's new notes belong to. */
export const audienceOf = ({ audiences }: VaultLimits) => ownAudience(audiences);

/** What `limits` let a caller read, under the tag hierarchy as it is declared. */
export function viewOf(limits: VaultLimits, declared: TagDeclaration[]): VaultView {
  const except = confinedAgent(limits);
  const isAnother = audienceOf(limits) !== FIRST_OWNER;
  const beneathAgentTags = declared.filter(({ parent_names }) => parent_names?.some(isAgentTag)).map(({ tag }) => tag);
  return {
    tags: limits.tags && withDescendants(limits.tags.map(bareTag), declared),
    creator: limits.creator,
    audiences: limits.audiences,
    sharedTags: isAnother ? sharedTagsOf(limits, "read", declared) : undefined,
    reserved:
      except || isAnother || limits.isConfined
        ? { tags: withDescendants(beneathAgentTags, declared).filter((tag) => !isAgentTag(tag)), except }
        : undefined,
  };
}

/** The tags, with their descendants, under which the owner's notes are open to a caller for at least this access. */
export function sharedTagsOf(
  { sharedTags = [] }: VaultLimits,
  needed: SharedTag["access"],
  declared: TagDeclaration[],
): string[] {
  return withDescendants(
    sharedTags.flatMap(({ tag, access }) => (access === "write" || needed === "read" ? tag : [])),
    declared,
  );
}

/** An agent reads its own `#agent/*` notes, but writes none. */
export function writablePart({ reserved, ...view }: VaultView): VaultView {
  return { ...view, reserved: reserved && { tags: reserved.tags } };
}

/** Judges by what a note shows. Who created it is known only to the vault, which is given the view too. */
export function canRead(view: VaultView, { id, tags, metadata }: Pick<Note, "id" | "tags" | "metadata">): boolean {
  if (view.tags && !tags.some((tag) => isInScope(view, tag))) return false;
  if (!tags.some((tag) => isReserved(view, tag))) return true;
  const own = view.reserved?.except;
  return own !== undefined && (id === own.definitionId || (!own.isNameShared && metadata.agent === own.name));
}

export function isInScope(view: VaultView, tag: string): boolean {
  return view.tags?.includes(bareTag(tag)) ?? true;
}

/** Refuses a write that takes a note, readable or new, from `before` to `after`. */
export function requireWritable(view: VaultView, before: Omit<Note, "content"> | undefined, after: NoteDraft): void {
  const { tags = [], id, path } = after;
  for (const tag of [...(before?.tags ?? []), ...tags]) requireUnreserved(view, tag);
  if (view.tags && !tags.some((tag) => isInScope(view, tag))) {
    throw outOfScope(view, "The note must carry a tag that you are limited to");
  }
  // An id answers to a ref just as a path does.
  const taken = [id, path].find(
    (ref) => ref !== undefined && ref !== before?.id && ref !== before?.path && TANDEMS_FOLDERS.test(cleanPath(ref)),
  );
  if (view.reserved && taken) {
    throw new TandemError("forbidden", `"${taken}" is in a folder that Tandem writes. Choose another.`);
  }
}

/** Refuses a declaration that could change which notes a limit covers. */
export function requireDeclarable(view: VaultView, change: TagDeclaration): void {
  requireOwnTag(view, change.tag);
  for (const parent of change.parent_names ?? []) requireUnreserved(view, parent);
  if (view.tags && change.parent_names) throw outOfScope(view, 'Leave out "parent_names", as you are limited to tags');
}

/** Refuses to remove or rename a tag when that would alter the declaration of one that is off limits. */
export function requireRetirable(view: VaultView, tag: string, declared: TagDeclaration[]): void {
  for (const affected of withDescendants([tag], declared)) requireOwnTag(view, affected);
}

export function requireOwnTag(view: VaultView, tag: string): void {
  if (!isInScope(view, tag)) throw outOfScope(view, `The tag "${tag}" is not one that you are limited to`);
  requireUnreserved(view, tag);
}

function isReserved({ reserved }: VaultView, tag: string): boolean {
  return reserved !== undefined && (isAgentTag(tag) || reserved.tags.includes(bareTag(tag)));
}

function requireUnreserved(view: VaultView, tag: string): void {
  if (!isReserved(view, tag)) return;
  throw new TandemError(
    "forbidden",
    `The tag "${tag}" and its notes belong to Tandem, and changing them takes admin access to the vault. Ask the owner.`,
  );
}

function outOfScope({ tags = [] }: VaultView, problem: string): TandemError {
  return new TandemError("tag_scope_violation", `${problem}: ${tags.slice(0, 20).join(", ") || "none"}.`, {
    error_type: "tag_scope_violation",
  });
}

/** Those of the shared tags that a limit to `tags`, if there is one, leaves. */
export const sharedWithin = (shared: SharedTag[], tags: string[] | undefined) =>
  shared.map(({ tag }) => tag).filter((tag) => tags?.includes(tag) ?? true);
