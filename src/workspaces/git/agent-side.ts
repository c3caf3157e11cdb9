import { cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type GitFolder, gitFolderInside } from "../../core/ports/sandbox.ts";
import { ProgramFailed } from "../../sandbox/child.ts";
import { SCRIPTS } from "../../sandbox/scripts.ts";
import type { Scratch, Scripts } from "../scripts.ts";
import { COPIED, copyOwnersFiles } from "./agent-folder.ts";
import { RUNS_NOTHING } from "./host-git.ts";
import { LARGE_FILES, type Pair } from "./pairs.ts";
import {
  BRANCHES,
  HALFWAY_SIGNS,
  isObjectId,
  parseRefs,
  REF_FORMAT,
  REMOTES,
  type RefChange,
  transactionsFor,
  type View,
} from "./views.ts";

// An agent may have written anything in its git folder, so the host makes it and never reads it.
// From then on only git-exchange.sh touches it, in a sandbox that has that folder and nothing else.

/** The script's exit code for a git folder that is beyond use. */
const BROKEN = 90;

function run(scripts: Scripts, scratch: Scratch, folder: GitFolder, task: string, env: Record<string, string>) {
  const script = {
    text: SCRIPTS.gitExchange,
    args: [task, ...RUNS_NOTHING],
    env: { ...env, GIT_DIR: gitFolderInside(folder).own },
  };
  return scripts.run(script, scratch, {
    protection: { readOnly: [], gitFolders: [{ ...folder, replaces: undefined }] },
  });
}

/** The agent's view, or undefined if its git folder is beyond use. Its changes are packed in the session folder of `scratch`. */
export async function readAgentView(scripts: Scripts, scratch: Scratch, { folder, repository }: Pair) {
  try {
    const output = await run(scripts, scratch, folder, "read", {
      BROKEN: `${BROKEN}`,
      REF_FORMAT,
      HALFWAY_SIGNS: HALFWAY_SIGNS.join(" "),
      OWNERS_LARGE_FILES: join(gitFolderInside(folder).objects, "..", LARGE_FILES),
    });
    return parseAgentView(output, repository.workTree !== undefined);
  } catch (error) {
    if (error instanceof ProgramFailed && error.exitCode === BROKEN) return undefined;
    throw error;
  }
}

/** Reads what the script has printed, believing none of it. */
function parseAgentView(output: string, hasWorkTree: boolean): View & { stashes: string[]; hasConflicts: boolean } {
  const [head = "", tree = "", state, stashes = "", ...listing] = output.split("\n");
  if (!isObjectId(head) && !(head.startsWith(BRANCHES) && /^[^\s\0\uFFFD]+$/.test(head)))
    throw new Error("its HEAD names no branch");
  const { refs, checkedOut: elsewhere } = parseRefs(listing.join("\n"));
  elsewhere.delete(head);
  return {
    ...{ refs, head, elsewhere, isHalfway: state === "halfway", hasConflicts: state === "conflicts" },
    tree: hasWorkTree && isObjectId(tree) ? tree : undefined,
    stashes: stashes.split(" ").filter(isObjectId),
  };
}

interface Update {
  /** What the agent had when this was planned. What another of its threads has changed since is left alone. */
  seen: View;
  refs: RefChange[];
  head?: string;
  /** A copy of the owner's index, if the agent is to have it. */
  index?: string;
  /** Whether to copy again the files of `COPIED`. */
  hasCopies: boolean;
  /** Each changed key, with all its values. */
  settings: Map<string, string[]>;
}

/** Puts the owner's changes, if there are any, into the agent's git folder. */
export async function updateAgent(scripts: Scripts, pair: Pair, update: Update): Promise<void> {
  const { seen, refs, head = "", index, hasCopies, settings } = update;
  if (refs.length === 0 && !head && !index && !hasCopies && settings.size === 0) return;
  await using scratch = await scripts.scratch();
  const at = (name: string) => join(scratch.inbox, name);
  for (const [kind, changes] of Map.groupBy(refs, ({ ref }) => (ref.startsWith(REMOTES) ? "remotes" : "refs")))
    for (const [order, input] of transactionsFor(changes).entries()) await writeFile(at(`${kind}-${order}`), input);
  if (index) await cp(index, at("index"), { preserveTimestamps: true });
  if (hasCopies) {
    await mkdir(at("copies"));
    await copyOwnersFiles(pair, at("copies"));
  }
  await writeFile(
    at("keys"),
    settings.keys().map((key) => `${key}\0`),
  );
  await writeFile(
    at("settings"),
    [...settings].flatMap(([key, values]) => values.map((value) => `${key}\0${value}\0`)),
  );
  const env = { COPIED: COPIED.join(" "), NEW_HEAD: head, SEEN_HEAD: seen.head, SEEN_TREE: seen.tree ?? "" };
  await run(scripts, scratch, pair.folder, "update", env);
}
