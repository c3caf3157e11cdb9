import {
  accessSync,
  constants,
  copyFileSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  statfsSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";

/** `PROGRAM` of operations/layout.ts, which loads a package and so cannot be imported here. */
const PROGRAM_COPIES = "program";
/** In a copy's root: a link to the install that it was made from. */
const ORIGIN = "origin";

/** The package that this code is running from. */
export const RUNNING_ROOT = resolve(import.meta.dirname, "../..");
/** The package as the owner has installed it, which an upgrade replaces. */
export const INSTALL_ROOT = originOf(RUNNING_ROOT);

/** Claude Code is three times the size of all the rest. `holdClaude` keeps it, with no copy until it is replaced. */
const HELD_APART = /^@anthropic-ai\/claude-code/;
/** Types, source maps, manuals and set-up's own files. */
const NEVER_LOADED = /^node_modules$|^\.setup$|\.(map|md|[cm]?ts)$/;
/** With less room than this, the disk's space is worth more than a real copy, which takes about 100 MB. */
const ROOM_FOR_COPY = 2 ** 30;

const remove = (path: string) => rmSync(path, { recursive: true, force: true });

function originOf(root: string): string {
  try {
    return readlinkSync(join(root, ORIGIN));
  } catch {
    return root;
  }
}

/**
 * Copies the build and every package that it can load into the data folder, as hard links where that is allowed, until
 * this process ends. Gives the copy's root, or nothing if the folder cannot hold a program.
 */
export function copyProgram(dataDir: string): string | undefined {
  let base: string | undefined;
  try {
    mkdirSync(join(dataDir, PROGRAM_COPIES), { recursive: true, mode: 0o700 });
    base = mkdtempSync(join(dataDir, PROGRAM_COPIES, "run-"));
    // On a disk that is mounted `noexec`, SQLite's library would not load.
    writeFileSync(join(base, "probe"), "", { mode: 0o700 });
    accessSync(join(base, "probe"), constants.X_OK);
    const root = copyInto(base);
    process.once("exit", remove.bind(null, base));
    return root;
  } catch {
    // The daemon then runs in place. `doctor` says so, and the start itself names a folder that cannot be used.
    if (base) remove(base);
    return undefined;
  }
}

/** Everything keeps its whole path below `base`, so each import finds what it would have, however the packages are laid out. */
function copyInto(base: string): string {
  const { bavail, bsize } = statfsSync(base);

  function copyFile(path: string): void {
    try {
      linkSync(path, base + path);
    } catch (error) {
      // Another file system, or another user's install.
      if (bavail * bsize < ROOM_FOR_COPY) throw error;
      copyFileSync(path, base + path, constants.COPYFILE_FICLONE);
    }
  }

  function copyFolder(folder: string): void {
    mkdirSync(base + folder, { recursive: true });
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      const path = `${folder}/${entry.name}`;
      if (NEVER_LOADED.test(entry.name)) continue;
      if (entry.isDirectory()) copyFolder(path);
      else if (entry.isSymbolicLink()) symlinkSync(readlinkSync(path), base + path);
      else copyFile(path);
    }
  }

  for (const part of ["dist/cli", "dist/web"].map((name) => join(RUNNING_ROOT, name)).filter(existsSync))
    copyFolder(part);
  copyFile(join(RUNNING_ROOT, "package.json"));
  const packages = new Set([RUNNING_ROOT]);
  for (const dependent of packages) {
    if (dependent !== RUNNING_ROOT) copyFolder(dependent);
    for (const { name, path } of dependenciesOf(dependent)) {
      if (HELD_APART.test(name)) continue;
      const real = realpathSync.native(path);
      packages.add(real);
      if (real === path || existsAsLink(base + path)) continue;
      mkdirSync(dirname(base + path), { recursive: true });
      symlinkSync(base + real, base + path);
    }
  }
  symlinkSync(RUNNING_ROOT, join(base + RUNNING_ROOT, ORIGIN));
  return base + RUNNING_ROOT;
}

const existsAsLink = (path: string) => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

/** Where Node finds those of a package's dependencies that are installed. */
export function dependenciesOf(root: string): { name: string; path: string }[] {
  const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const names = Object.keys({
    ...manifest.dependencies,
    ...manifest.optionalDependencies,
    ...manifest.peerDependencies,
  });
  return names.flatMap((name) => {
    for (let folder = root; ; folder = dirname(folder)) {
      const path = join(folder, "node_modules", name);
      if (existsSync(join(path, "package.json"))) return { name, path };
      if (folder === dirname(folder)) return [];
    }
  });
}

/** Removes the copies of daemons that were killed. The caller holds the data folder's lock, so no other is running. */
export function removeOtherCopies(dataDir: string): void {
  const copies = join(dataDir, PROGRAM_COPIES);
  for (const name of existsSync(copies) ? readdirSync(copies) : [])
    if (!RUNNING_ROOT.includes(`/${name}/`)) remove(join(copies, name));
}
