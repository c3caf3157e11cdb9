import { randomBytes } from "node:crypto";
import { mkdir, readFile, realpath, rm } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import writeFileAtomic from "write-file-atomic";
import { ignoring } from "../core/errors.ts";
import { jsonOrNothing } from "../core/parse.ts";
import type { Db } from "../db/database.ts";
import {
  FILES_AT_ONCE,
  IN_THE_WAY,
  isWithinLimit,
  put,
  read,
  remove,
  type Scan,
  type Seen,
  scan,
  setAside,
} from "./disk.ts";
import { conflictPath, hasSameContent, isSame, parentsOf, plan, type Step, type Tree } from "./plan.ts";
import {
  beginUpload,
  type Copy,
  type CopyId,
  download,
  type Head,
  isRestoredFrom,
  Outdated,
  readCopy,
  type Stored,
} from "./store.ts";

const MAX_ROUNDS = 8;

/** A part of a private folder on this node. */
export interface LocalPart {
  id: CopyId;
  /** The private folder, which no agent can write. */
  folder: string;
  /** The name of the agent's folder in it, and the names in that which belong to this part. */
  root: string;
  includes(name: string): boolean;
  /** This node's name. */
  node: string;
  /** Uploads nothing, and downloads even into a part that is over the limit. */
  onlyDownload?: boolean;
}

/** What this node and the database both had when they were last in step. */
interface Base extends Pick<Head, "origin" | "version"> {
  tree: Tree<Seen>;
  unread: string[];
  /** Set if the agent was in the way of something that was to be downloaded. */
  isBehind: boolean;
  /** Set from a restore of the database until this node has merged with it. */
  isRestored?: boolean;
}

export interface Synced extends Pick<Head, "origin" | "version" | "tooLargeOn"> {
  isBehind: boolean;
  /** The new paths of the versions that had to make way. */
  conflicts: string[];
  /** Whether they made way for a backup's. */
  isRestored?: boolean;
  /** What cannot be copied, and could at the last look or was not there. */
  unread: string[];
}

type Conflicts = Pick<Synced, "conflicts" | "isRestored">;

const baseFile = ({ folder, id }: LocalPart) => join(folder, `synced-${id.part}.json`);

/**
 * The base is empty if none was saved, or if the database has been set back to before it. Every file on either side then
 * counts as new, so none is removed.
 */
async function readBase(part: LocalPart, { origin, version, tooLargeOn }: Head): Promise<Base> {
  const text = await readFile(baseFile(part), "utf8").catch(ignoring("ENOENT"));
  const saved = jsonOrNothing(text ?? "") as (Omit<Base, "tree"> & { tree: [string, Seen][] }) | undefined;
  if (saved?.origin === origin && saved.version <= version) return { ...saved, tree: new Map(saved.tree) };
  // A restore gives each copy a new origin. The copy of a part that was too large here is older than the backup.
  const isRestored =
    saved && saved.version > 0 && saved.origin !== origin && !tooLargeOn.some(([name]) => name === part.node);
  const tree = new Map(isRestored && isRestoredFrom(origin, saved) ? saved.tree : []);
  return { origin, version: 0, tree, unread: saved?.unread ?? [], isBehind: false, isRestored };
}

/** Downloads what other nodes have changed, and uploads what the agent has changed here. */
export async function syncPart(db: Db, part: LocalPart): Promise<Synced> {
  const found: Conflicts = { conflicts: [] };
  for (let round = 1; ; round++) {
    try {
      return { ...(await syncOnce(db, part, found)), ...found };
    } catch (error) {
      if (!(error instanceof Outdated) || round === MAX_ROUNDS) throw error;
    }
  }
}

async function syncOnce(db: Db, part: LocalPart, found: Conflicts): Promise<Omit<Synced, keyof Conflicts>> {
  const { id, node } = part;
  const stored = await readCopy(db, id);
  const base = await readBase(part, stored);
  found.isRestored ||= base.isRestored;
  const saved = JSON.stringify({ ...base, tree: [...base.tree] });
  async function saveBase(): Promise<void> {
    const now = JSON.stringify({ ...base, tree: [...base.tree] });
    if (now !== saved) await writeFileAtomic(baseFile(part), now, { mode: 0o600 });
  }

  await mkdir(join(part.folder, part.root), { recursive: true, mode: 0o700 });
  const root = await realpath(join(part.folder, part.root));
  const here = await scan(root, part.includes, base.tree, part.onlyDownload ? () => true : isWithinLimit);
  const unread = here?.unread.filter((path) => !base.unread.includes(path)) ?? [];
  const steps = here ? stepsFor(base, here, stored.tree) : [];
  if (here) {
    const known = { db, id, root, here: here.tree, stored: stored.tree, base: base.tree };
    try {
      Object.assign(base, { version: stored.version, isBehind: true });
      await withDrafts(part, steps, async (draft) => {
        if (await resolveConflicts({ ...known, draft }, steps, found.conflicts))
          throw new Outdated("The agent keeps changing it.");
        base.isBehind = !(await downloadChanges({ ...known, draft }, steps));
      });
      base.unread = here.unread;
      base.isRestored = undefined;
    } finally {
      await saveBase();
    }
  }

  if (part.onlyDownload) {
    const { origin, version, tooLargeOn } = stored;
    return { origin, version, tooLargeOn, unread, isBehind: base.isBehind };
  }

  const uploads = steps.flatMap(({ action, path }) => (action === "upload" ? path : []));
  const next = new Map(stored.tree);
  for (const path of uploads) setOrDelete(next, path, here?.tree.get(path));
  const bytes = next.values().reduce((sum, { size }) => sum + size, 0);
  const fits = here !== undefined && isWithinLimit(next.size, bytes);
  const mark = stored.tooLargeOn.find(([name]) => name === node);
  const tooLargeOn = stored.tooLargeOn.filter((one) => one !== mark);
  if (!fits) tooLargeOn.push(mark ?? [node, new Date().toISOString()]);
  const outcome = { origin: stored.origin, tooLargeOn, unread, isBehind: base.isBehind };
  if ((!fits || uploads.length === 0) && tooLargeOn.length === stored.tooLargeOn.length)
    return { ...outcome, version: stored.version };

  const tree = await uploadChanges(
    { db, id, root, here: here?.tree ?? new Map() },
    stored,
    fits ? uploads : [],
    tooLargeOn,
  );
  if (here) {
    for (const path of uploads)
      if (isSame(tree.get(path), here.tree.get(path))) setOrDelete(base.tree, path, here.tree.get(path));
    base.version = stored.version + 1;
    await saveBase();
  }
  return { ...outcome, version: stored.version + 1 };
}

function setOrDelete<Value>(map: Map<string, Value>, key: string, value: Value | undefined): void {
  if (value) map.set(key, value);
  else map.delete(key);
}

/**
 * After a restore, leaves in `base` only the files that the backup's may replace: those that the agent has not changed
 * here, and those that have the backup's content. Modes do not count, since unpacking a backup changes them.
 */
function rebaseOnBackup(base: Tree<Seen>, here: Tree<Seen>, stored: Tree): void {
  for (const path of new Set([...base.keys(), ...here.keys()])) {
    const ours = here.get(path);
    const isReplaceable = [base, stored].some((tree) => hasSameContent(ours, tree.get(path)));
    setOrDelete(base, path, isReplaceable ? ours : undefined);
  }
}

/** Also notes in `base` all that the two sides agree on. */
function stepsFor({ tree: base, isRestored }: Base, here: Scan, stored: Tree): Step[] {
  if (isRestored) rebaseOnBackup(base, here.tree, stored);
  const unread = new Set(here.unread);
  const isRead = (path: string) => ![path, ...parentsOf(path)].some((one) => unread.has(one));
  for (const path of new Set([...base.keys(), ...here.tree.keys()]))
    if (isRead(path) && isSame(here.tree.get(path), stored.get(path))) setOrDelete(base, path, here.tree.get(path));
  return plan({ base, here: here.tree, stored }, isRestored).filter(({ path }) => isRead(path));
}

interface Sides {
  db: Db;
  id: CopyId;
  root: string;
  here: Tree<Seen>;
  stored: Tree<Stored>;
  base: Tree<Seen>;
  /** Gives a path at which to make a file before it is moved into place. */
  draft(): string;
}

async function withDrafts({ folder }: LocalPart, steps: Step[], work: (draft: Sides["draft"]) => Promise<void>) {
  const drafts = join(folder, "incoming");
  const clear = () => rm(drafts, { recursive: true, force: true });
  await using made = new AsyncDisposableStack();
  if (steps.some(({ action }) => action !== "upload")) {
    await clear();
    await mkdir(drafts, { mode: 0o700 });
    made.defer(clear);
  }
  let count = 0;
  await work(() => join(drafts, String(count++)));
}

const succeeds = (change: Promise<void>) => change.then(() => true, ignoring(...IN_THE_WAY));

/** Gives the losing side of each conflict another name here. The next round then finds plain changes. Says whether there were any. */
async function resolveConflicts({ db, id, root, here, stored, base, draft }: Sides, steps: Step[], made: string[]) {
  const conflicts = steps.filter((step) => step.action === "conflict");
  for (const { path, kept } of conflicts) {
    const [ours, theirs, aside] = [
      here.get(path),
      stored.get(path),
      conflictPath(path, randomBytes(3).toString("hex")),
    ];
    if (!ours || !theirs) continue;
    if (kept === "stored") {
      if (!(await succeeds(setAside(root, path, ours, aside)))) continue;
      base.delete(path);
    } else {
      const [[file] = []] = await Array.fromAsync(download(db, id, [{ entry: theirs }]));
      if (!file || !(await succeeds(put(root, aside, undefined, { ...file, draft: draft() })))) continue;
      base.set(path, theirs);
    }
    made.push(aside);
  }
  return conflicts.length > 0;
}

/** Makes the stored changes here. Says whether all were made. */
async function downloadChanges({ db, id, root, here, stored, base, draft }: Sides, steps: Step[]): Promise<boolean> {
  const paths = steps.flatMap(({ action, path }) => (action === "download" ? path : []));
  const left = new Set(paths);
  function note(path: string): void {
    setOrDelete(base, path, stored.get(path));
    left.delete(path);
  }

  for (const path of paths.toReversed()) {
    const [ours, theirs] = [here.get(path), stored.get(path)];
    // One file takes another's place in a single step.
    if (!ours || (theirs && ours.kind !== "folder" && theirs.kind !== "folder")) continue;
    if (!(await succeeds(remove(root, path, ours)))) continue;
    here.delete(path);
    if (theirs) base.delete(path);
    else note(path);
  }

  const incoming = paths.flatMap((path) => {
    const entry = stored.get(path);
    return entry ? { path, entry } : [];
  });
  for await (const batch of download(db, id, incoming)) {
    async function write(one: (typeof batch)[number]): Promise<void> {
      if (await succeeds(put(root, one.path, here.get(one.path), { ...one, draft: draft() }))) note(one.path);
    }
    for (const folder of batch.filter(({ entry }) => entry.kind === "folder")) await write(folder);
    const limit = pLimit(FILES_AT_ONCE);
    const writes = batch.filter(({ entry }) => entry.kind !== "folder").map((file) => limit(write, file));
    // None may still be at work when the base is saved.
    await Promise.allSettled(writes);
    await Promise.all(writes);
  }
  return left.size === 0;
}

function storedOf({ kind, content, mode, size, mtimeMs }: Seen, blob?: string): Stored {
  return { kind, content, mode, size, mtimeMs, blob: kind === "file" ? blob : undefined };
}

/** Stores a new version with these paths as they are here, and returns it. A file that is being written waits for the next. */
async function uploadChanges(
  { db, id, root, here }: Pick<Sides, "db" | "id" | "root" | "here">,
  stored: Copy,
  paths: string[],
  tooLargeOn: Head["tooLargeOn"],
): Promise<Tree<Stored>> {
  const upload = beginUpload(db, id, stored);
  const tree = new Map(stored.tree);
  const blobs = new Map(stored.tree.values().flatMap(({ content, blob }) => (blob ? [[content, blob] as const] : [])));
  for (const path of paths) {
    const seen = here.get(path);
    if (seen?.kind === "file" && !blobs.has(seen.content)) {
      const blob = await upload.add(read(root, path, seen)).catch(ignoring(...IN_THE_WAY));
      if (!blob) continue;
      blobs.set(seen.content, blob);
    }
    setOrDelete(tree, path, seen && storedOf(seen, blobs.get(seen.content)));
  }
  await upload.commit({ tree, tooLargeOn });
  return tree;
}
