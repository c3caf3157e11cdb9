import { appendFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../core/errors.ts";
import { asCode as code } from "../core/text.ts";
import type { Exchanged } from "./git/exchange.ts";
import type { Refusal } from "./git/plan.ts";
import type { Repository } from "./git/repository.ts";
import type { Swept } from "./sweep/sweeper.ts";

const MAX_LISTED = 8;

export function listed(names: string[]): string {
  const rest = names.length - MAX_LISTED;
  return [...names.slice(0, MAX_LISTED).map((name) => code(name)), ...(rest > 0 ? [`and ${rest} more`] : [])].join(
    ", ",
  );
}

const folderOf = ({ workTree, gitDir }: Repository) => code(workTree ?? gitDir);

export function sweepNotices({ disabled, confined }: Swept): string[] {
  const keys = [...new Set([...confined.values()].flat())];
  return [
    disabled.length > 0 &&
      `Tandem renamed ${listed(disabled)}. Git or Claude Code would have run that outside the sandbox, and it appeared while the agent was at work. To use it, read it, and take the ending off its name when the agent has finished.`,
    keys.length > 0 &&
      `These git settings now count only in the agent's sandbox: ${listed(keys)}. They were in ${listed([...confined.keys()])}.`,
  ].filter((text) => text !== false);
}

export const redirectNotice = (path: string) =>
  `Tandem renamed ${code(path)}. It made git take its settings and hooks from another folder, and git puts no such file there.`;

export const uncheckedNotice = (fault: unknown) =>
  `Tandem could not check all that the agent has left (${code(messageOf(fault))}). Look through its folders before you run git or Claude Code there.`;

const dangerOf = (path: string) =>
  `changes ${code(path)}, which could make git or Claude Code run a program outside the sandbox`;

function explain(refusal: Refusal, branch: string): string {
  switch (refusal.kind) {
    case "both-moved":
      return `${branch} was also moved outside its sandbox`;
    case "rewritten":
      return `it rewrote ${branch}, and your branches only move forward`;
    case "other-work-tree":
      return `${branch} is checked out in another work tree`;
    case "halfway":
      return "you are in the middle of a merge or rebase";
    case "index":
      return "you have staged other changes to the same files, or `.git/index.lock` was there";
    case "name":
      return `the name ${branch} cannot be used`;
    case "protected":
      return `it ${dangerOf(refusal.path)}`;
  }
}

function nextStep({ kind }: Refusal, branch: string, at: string): string {
  if (kind === "protected") return "Read that change before you merge it or check it out.";
  if (kind === "halfway") return "You can finish that with the files as the agent left them.";
  if (kind === "rewritten") return `To accept it, run ${code(`git reset ${at}`)} on ${branch}.`;
  return `To take it in, stash the changed files, and run ${code(`git merge ${at}`)}.`;
}

export function exchangeNotices(repository: Repository, exchanged: Exchanged): string[] {
  const {
    setAside = [],
    withheldTags = [],
    notSwitched,
    stashes = [],
    stashedChange,
    hasStoppedHalfway,
    retired,
  } = exchanged;
  const folder = folderOf(repository);
  const branches = setAside.slice(0, MAX_LISTED).map(({ branch, at, refusal }) => {
    const name = code(branch ?? "HEAD");
    return `In ${folder} the agent's work is on the branch ${code(at)}, since ${explain(refusal, name)}. Both of you see ${name} as you had it, and any files that the agent edited as changed. ${nextStep(refusal, name, at)}`;
  });
  return [
    ...branches,
    setAside.length > MAX_LISTED &&
      `More of its work there is on ${listed(setAside.slice(MAX_LISTED).map(({ at }) => at))}.`,
    withheldTags[0] &&
      `In ${folder} these tags stay in the agent's git folder: ${listed(withheldTags.map(({ tag }) => tag))}. The first ${dangerOf(withheldTags[0].path)}.`,
    notSwitched &&
      `In ${folder} the agent switched to ${code(notSwitched.branch)}. Your git has not followed, since ${explain(notSwitched.refusal, notSwitched.refusal.kind === "both-moved" ? "`HEAD`" : code(notSwitched.branch))}, so that branch's files may show as changed.`,
    stashes.length > 0 &&
      `In ${folder} the agent has stashed changes. \`git stash apply\` brings them back from ${listed(stashes)}.${stashedChange ? ` Read them first: one ${dangerOf(stashedChange)}.` : ""}`,
    hasStoppedHalfway &&
      `In ${folder} the agent is in the middle of a merge or rebase, which your git shows only as changed files. Have it finish or abort that before you switch branch.`,
    retired &&
      `The agent's git folder for ${folder} was damaged, so it has a new one. Yours is untouched. The old one is kept in ${code(retired)}.`,
  ].filter((text) => typeof text === "string");
}

export const exchangeFailedNotice = (repository: Repository, fault: unknown) =>
  `Commits could not pass between the agent and ${folderOf(repository)} (${code(messageOf(fault))}). Its git folder keeps them, and Tandem tries again at the next turn.`;

// Notices that came while nobody was listening, as after a terminal or a crash. They wait in the agent's private
// folder, outside all that it can write, for its next turn.

const fileIn = (agentFolder: string) => join(agentFolder, "notices");

/** A notice is one line. One for an agent that has been removed is dropped. */
export function queueNotice(agentFolder: string, notice: string): void {
  if (existsSync(agentFolder)) appendFileSync(fileIn(agentFolder), `${notice}\n`);
}

export function takeQueuedNotices(agentFolder: string): string[] {
  const file = fileIn(agentFolder);
  if (!existsSync(file)) return [];
  const notices = readFileSync(file, "utf8").split("\n").filter(Boolean);
  rmSync(file);
  return notices;
}
