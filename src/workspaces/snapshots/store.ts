import { hash } from "node:crypto";
import { cp, readFile, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { ignoring } from "../../core/errors.ts";
import type { WritableFolder } from "../../core/ports/changes.ts";
import { type GitFolder, gitFolderInside, NO_REACH } from "../../core/ports/sandbox.ts";
import { ProgramFailed } from "../../sandbox/child.ts";
import { identify, realHost } from "../../sandbox/host.ts";
import { SCRIPTS } from "../../sandbox/scripts.ts";
import { kindOf } from "../files.ts";
import type { ExchangeDeps } from "../git/exchange.ts";
import { asLines } from "../git/history.ts";
import { type Git, RUNS_NOTHING } from "../git/host-git.ts";
import {
  borrowing,
  createStore,
  INSTALLED,
  ignorePattern,
  inStore,
  splitAtNuls,
  trimmed,
  withNuls,
} from "../git/store.ts";
import { type Skipped, scanFolder, TooMuchToKeep } from "./scan.ts";

/** A snapshot has each file's own bytes, whatever the folder's .gitattributes say. */
const ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !eol !diff\n";
const READABLE_BY_ALL = 0o004;
/** Finding that a folder is too large takes long, so the answer holds for a while. */
const TOO_LARGE_MS = 15 * 60_000;

/** How a folder is at one moment. All of it is JSON. */
export interface Snapshot {
  /** Absent while the folder has never had a file. */
  tree?: string;
  skipped: [path: string, Skipped][];
  /** The permissions of the files and folders that are not for all to read, which git would forget. */
  privatePaths: [path: string, permissions: number][];
}

/** What is kept beside the store's index. */
type State = Omit<Snapshot, "skipped"> & { wasTooLargeAt?: number };

export type SnapshotStore = ReturnType<typeof snapshotStore>;

/** Agents with the same view of a folder share a store. A new folder at an old path gets a new one. */
export const storeName = ({ source, except }: WritableFolder) =>
  hash("sha256", JSON.stringify([source, identify(source), except])).slice(0, 24);

/** The snapshots of one folder, in a store at `path`. One call must end before the next begins. */
export function snapshotStore({ tools, scripts }: ExchangeDeps, path: string, folder: WritableFolder) {
  const { source, except, checkout } = folder;
  const git = inStore(tools.git, path, checkout?.objects);
  const inFolder: Git = (args, options) => git(["-C", source, `--work-tree=${source}`, ...args], options);
  const stateFile = join(path, "state.json");
  const exists = () => kindOf(join(path, "HEAD")) === "file";

  async function create(): Promise<void> {
    const exclude = asLines([...INSTALLED, ...except.map(ignorePattern)]);
    await createStore(path, {
      isSha256: checkout?.isSha256,
      files: { "info/exclude": exclude, "info/attributes": ATTRIBUTES },
    });
    if (checkout) await cp(checkout.index, join(path, "index"), { preserveTimestamps: true });
  }

  const writeState = (state: State) => writeFileAtomic(stateFile, JSON.stringify(state));

  async function readState(): Promise<State> {
    const json = await readFile(stateFile, "utf8").catch(ignoring("ENOENT"));
    return json ? JSON.parse(json) : { privatePaths: [] };
  }

  /** The state has no tree while the index changes, so a crash cannot leave it with an old one. */
  async function runScript(
    task: string,
    state: State,
    script: Partial<Record<"env" | "inputs", Record<string, string>>>,
    readOnly: string[] = [],
  ) {
    await writeState({ ...state, tree: undefined });
    await using scratch = await scripts.scratch();
    const store: GitFolder = { key: basename(path), own: path, objects: checkout?.objects ?? scratch.outputs };
    const inside = gitFolderInside(store);
    const env = { ...script.env, ...borrowing(inside.objects), GIT_DIR: inside.own };
    const isPrivate = tools.isPrivate(source);
    return await scripts.run(
      { text: SCRIPTS.gitSnapshot, args: [task, ...RUNS_NOTHING], env, inputs: script.inputs },
      isPrivate ? { ...scratch, workspace: source } : scratch,
      {
        confinement: isPrivate ? NO_REACH : { ...NO_REACH, workspace: source },
        protection: { readOnly, gitFolders: [store] },
      },
    );
  }

  async function take(): Promise<Snapshot> {
    if (!exists() && realHost.list(source).length === 0) return { skipped: [], privatePaths: [] };
    if (!exists()) await create();
    // Only a crash leaves it.
    await rm(join(path, "index.lock"), { force: true });
    const { wasTooLargeAt = 0, ...state } = await readState();
    if (Math.abs(Date.now() - wasTooLargeAt) < TOO_LARGE_MS) throw new TooMuchToKeep();
    const { changed, removed, skipped, permissions } = await scanFolder(inFolder, source, except).catch(
      async (error) => {
        if (error instanceof TooMuchToKeep) await writeState({ ...state, wasTooLargeAt: Date.now() });
        throw error;
      },
    );
    if (state.tree && changed.length + removed.length === 0) return { ...state, skipped: [...skipped] };

    const inputs = { changed: withNuls(changed), removed: withNuls(removed) };
    const output =
      changed.length + removed.length > 0 ? await runScript("take", state, { inputs }) : await git(["write-tree"]);
    const tree = output.slice(0, output.indexOf("\n"));
    for (const unreadable of splitAtNuls(output.slice(tree.length + 1)))
      skipped.set(unreadable, { why: "unreadable", stamp: "" });
    const known = new Map([...state.privatePaths, ...permissions]);
    for (const gone of removed) known.delete(gone);
    const next = { tree, privatePaths: [...known].filter(([, mode]) => !(mode & READABLE_BY_ALL)) };
    await writeState(next);
    return { ...next, skipped: [...skipped] };
  }

  return {
    path,
    folder,
    git,
    /** Stores the folder as it is now. A file that is being written makes git give up, so it tries twice. */
    take: () => take().catch((error) => (error instanceof ProgramFailed ? take() : Promise.reject(error))),

    /** Changes the folder from its latest snapshot to another tree. `readOnly` are paths of the host that must stay. */
    async restore(from: string, to: string, permissions: [string, number][], readOnly: string[]): Promise<void> {
      const state = await readState();
      const inputs = { permissions: withNuls(permissions.flatMap(([file, mode]) => [mode.toString(8), file])) };
      const known = { privatePaths: [...new Map([...state.privatePaths, ...permissions])] };
      await runScript("restore", known, { env: { FROM: from, TO: to }, inputs }, readOnly);
    },

    /** Those of these paths that the folder's .gitignore files name. */
    async ignoredAmong(paths: string[]): Promise<Set<string>> {
      const check = ["check-ignore", "--no-index", "-z", "--stdin"];
      // It fails when there are none.
      const output = await inFolder(check, { input: withNuls(paths.map((one) => `./${one}`)) }).catch(() => "");
      return new Set(splitAtNuls(output).map((one) => one.slice(2)));
    },

    /** Removes every file's contents that neither the latest snapshot nor one of these objects needs. */
    async keepOnly(objects: { type: "blob" | "tree"; id: string }[]): Promise<void> {
      if (!exists()) return;
      const lines = objects.map(({ type, id }) => `${type === "tree" ? "040000" : "100644"} ${type} ${id}\t${id}`);
      const kept = await trimmed(git(["mktree", "--missing"], { input: asLines([...new Set(lines)]) }));
      await git(["update-ref", "refs/kept", kept]);
      await git(["prune", "--expire=now"]);
    },
  };
}
