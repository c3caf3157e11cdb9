import { lstatSync } from "node:fs";
import { cp, mkdir, rm, rmdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { realPathOf } from "../../sandbox/host.ts";
import { foldersAbove, kindOf } from "../files.ts";
import type { ExchangeDeps } from "../git/exchange.ts";
import { asOwner } from "../git/host-git.ts";
import { ownerSide } from "../git/owner-side.ts";
import { editsBetween } from "../git/store.ts";
import { headOf } from "./checkout.ts";
import type { CheckoutState } from "./state.ts";

const PLAIN_MERGE = ["--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--no-squash", "--commit"];

/**
 * Moves the owner's branch and files on to a commit, or gives what git said against it. Their own git does that, so it
 * keeps their uncommitted edits and runs their filters. It can stop halfway, and then all that it wrote is put back.
 */
export async function fastForward(
  deps: ExchangeDeps,
  state: CheckoutState,
  commit: string,
): Promise<{ refusal: string } | undefined> {
  const {
    owner,
    ownersHead,
    repository,
    checkout: { workspace },
  } = state;
  await using scratch = await deps.scripts.scratch();
  const paths = (await editsBetween(owner, ownersHead, commit)).map(({ path }) => path);
  const putBack = await keepFiles(workspace, paths, scratch.workspace);

  let said = "";
  const where = ["-C", workspace, `--work-tree=${workspace}`, "-c", "maintenance.auto=false"];
  try {
    await asOwner(owner)([...where, "merge", "--quiet", "--ff-only", ...PLAIN_MERGE, commit], {
      env: { GIT_REFLOG_ACTION: "tandem: apply" },
      onStderr: (text) => (said = text),
    });
    return undefined;
  } catch {
    const head = await headOf(owner);
    if (head === commit) return undefined;
    if (head === ownersHead && (await putBack())) {
      await ownerSide(deps.tools.git, repository, scratch.home).moveIndex([commit, ownersHead]);
    }
    return { refusal: said };
  }
}

/** Copies some files of a folder aside. The returned function puts back each that has changed since, and says whether any had. */
async function keepFiles(top: string, paths: string[], aside: string): Promise<() => Promise<boolean>> {
  /** Undefined for a folder, and for whatever lies behind a link. */
  function stampOf(path: string): string | undefined {
    const file = join(top, path);
    if (realPathOf(dirname(file)) !== dirname(file) || !["file", "link"].includes(kindOf(file))) return undefined;
    const { ino, ctimeNs } = lstatSync(file, { bigint: true });
    return `${ino} ${ctimeNs}`;
  }
  const copy = (from: string, to: string) => cp(from, to, { verbatimSymlinks: true, preserveTimestamps: true });

  const kept = paths.toSorted().map((path, at) => ({ path, stamp: stampOf(path), copy: join(aside, `${at}`) }));
  const missingFolders = [...new Set(paths.flatMap(foldersAbove))].filter(
    (path) => kindOf(join(top, path)) !== "folder",
  );
  for (const file of kept.filter(({ stamp }) => stamp)) await copy(join(top, file.path), file.copy);

  return async () => {
    const changed = kept.filter(({ path, stamp }) => stampOf(path) !== stamp);
    for (const { path } of changed) if (stampOf(path)) await rm(join(top, path));
    for (const path of missingFolders.sort().reverse())
      if (realPathOf(join(top, path)) === join(top, path)) await rmdir(join(top, path)).catch(() => {});
    for (const file of changed.filter(({ stamp }) => stamp)) {
      await mkdir(dirname(join(top, file.path)), { recursive: true });
      await copy(file.copy, join(top, file.path));
    }
    return changed.length > 0;
  };
}
