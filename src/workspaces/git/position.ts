import { constants } from "node:fs";
import { join } from "node:path";
import { readSmallFile } from "../../core/files.ts";
import { followUntrusted, kindOf, readText } from "../files.ts";
import type { Repository } from "./repository.ts";
import { BRANCHES, HALFWAY_SIGNS, isObjectId, type View } from "./views.ts";

const MAX_PACKED_REFS_MIB = 64;

/** What a repository has checked out. */
export interface Position extends Pick<View, "head" | "isHalfway"> {
  commit: string;
}

/**
 * Reads a position from the files of a git folder, which may be an agent's: it runs no git, follows no link, and takes
 * nothing but a branch's name and a commit's id. Undefined before the first commit.
 */
export function readPosition({ gitDir, commonDir }: Pick<Repository, "gitDir" | "commonDir">): Position | undefined {
  const head =
    readText(join(gitDir, "HEAD"))
      ?.trimEnd()
      .replace(/^ref: /, "") ?? "";
  const commit = head.startsWith(BRANCHES) && !/\s|\.\./.test(head) ? tipOf(commonDir, head) : head;
  return isObjectId(commit) ? { head, commit, isHalfway: isHalfway(gitDir) } : undefined;
}

/** Whether a merge, a rebase or the like has stopped halfway. */
export const isHalfway = (gitDir: string) => HALFWAY_SIGNS.some((name) => kindOf(join(gitDir, name)) !== "missing");

function tipOf(commonDir: string, ref: string): string {
  const loose = readText(followUntrusted(commonDir, ref) ?? "");
  if (loose) return loose.trimEnd();
  try {
    const packed = readSmallFile(join(commonDir, "packed-refs"), MAX_PACKED_REFS_MIB, constants.O_NOFOLLOW).toString();
    const end = packed.indexOf(` ${ref}\n`);
    return end < 0 ? "" : packed.slice(packed.lastIndexOf("\n", end) + 1, end);
  } catch {
    return "";
  }
}

export const branchName = ({ head, commit }: Position) =>
  isObjectId(head) ? commit.slice(0, 8) : head.slice(BRANCHES.length);
