import type { Applied, ChangedFile, Changes, Pushed, Reverted, Undone } from "../core/ports/changes.ts";
import { asCode, counted } from "../core/text.ts";

const MAX_LISTED = 30;

export const NO_CHANGES = "This thread has changed no files.";

function bullets(lines: string[], unlisted = 0): string {
  const more = Math.max(0, lines.length - MAX_LISTED) + unlisted;
  return [...lines.slice(0, MAX_LISTED), ...(more > 0 ? [`and ${more} more`] : [])]
    .map((line) => `- ${line}`)
    .join("\n");
}

const paragraphs = (...all: (string | false | undefined)[]) => all.filter(Boolean).join("\n\n");

const sizeOf = ({ added, removed }: Pick<ChangedFile, "added" | "removed">) => `+${added} −${removed}`;

function describeFile(file: ChangedFile): string {
  const { path, oldPath, status, binary } = file;
  const how = oldPath ? `renamed from ${asCode(oldPath)}` : status;
  return `${asCode(path)} ${how}, ${binary ? "binary" : sizeOf(file)}`;
}

export function describeChanges(threadId: string, { branch, commits = [], files, omitted, warnings }: Changes): string {
  const remarks = warnings.length > 0 && bullets(warnings.map((warning) => asCode(warning)));
  if (files.length === 0) return paragraphs(branch ? "This thread has no changes to apply." : NO_CHANGES, remarks);
  const sum = (side: "added" | "removed") => files.reduce((lines, file) => lines + file[side], 0);
  const where = branch ? `on ${asCode(branch)}, not applied yet` : "in place";
  return paragraphs(
    `${counted(files.length + omitted, "file")} changed ${where} (${sizeOf({ added: sum("added"), removed: sum("removed") })}):`,
    bullets(files.map(describeFile), omitted),
    commits.length > 0 && `The agent's commits:\n${bullets(commits.map(({ subject }) => asCode(subject, 100)))}`,
    remarks,
    `To review them, choose Changes in the web app, or run \`tandem changes ${threadId}\`.`,
  );
}

const describeLeft = (left: Reverted["left"]) =>
  left.length > 0 && `Not taken back:\n${bullets(left.map(({ path, reason }) => `${asCode(path)}: ${reason}`))}`;

const describeRestored = ({ restored, copies = [] }: Reverted) =>
  paragraphs(
    restored.length > 0 && `Back as before:\n${bullets(restored.map((path) => asCode(path)))}`,
    copies.length > 0 &&
      `What this replaced is kept for 30 days in ${copies.map((file) => asCode(file, 1000)).join(", ")}.`,
  );

export function describeUndone(asked: string, { files, notes, lastingTools }: Undone): string {
  const left = [...files.left, ...notes.left];
  const turn = `the turn for ${asCode(asked, 60)}`;
  const isEmpty = files.restored.length + notes.restored === 0;
  return paragraphs(
    !isEmpty
      ? `Undid ${turn}.`
      : left.length > 0
        ? `Nothing of ${turn} could be taken back.`
        : `No file or note was changed in ${turn}. Another \`/undo\` goes to the turn before.`,
    describeRestored(files),
    notes.restored > 0 && `${counted(notes.restored, "note")} back as before.`,
    describeLeft(left),
    lastingTools.length > 0 &&
      `That turn used ${lastingTools.map((tool) => asCode(tool)).join(", ")}. Changes in ignored folders, and all that was done elsewhere, such as a push or a message, cannot be taken back.`,
  );
}

export const describeApplied = ({ folder, branch, commit, files }: Applied) =>
  `This thread's changes to ${counted(files, "file")} have been applied to ${asCode(folder)}, on ${asCode(branch)}, as ${asCode(commit.slice(0, 8))}.`;

export const describePushed = ({ remote, branch, pullRequestUrl }: Pushed) =>
  paragraphs(
    `This thread's changes have been pushed to ${asCode(remote)}, as ${asCode(branch)}.`,
    pullRequestUrl && `Open the pull request: ${pullRequestUrl}`,
  );

export const describeDiscarded = (reverted: Reverted, hasCheckout: boolean) =>
  hasCheckout
    ? "This thread's checkout has been discarded, with its changes. The next message gets a new one, from the repository's latest commit."
    : paragraphs("This thread's changes have been discarded.", describeRestored(reverted), describeLeft(reverted.left));
