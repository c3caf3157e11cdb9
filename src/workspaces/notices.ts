import { messageOf } from "../model/errors.ts";
import { oneLine } from "../model/text.ts";
import type { Exchanged } from "./git/exchange.ts";
import type { Obstacle } from "./git/plan.ts";
import type { Repository } from "./git/repository.ts";
import type { Swept } from "./sweep/sweep.ts";

const MOST_LISTED = 8;

/** An agent chose these names, so they stay text in Markdown too. */
const code = (name: string) => `\`${oneLine(name, 300).replaceAll("`", "'")}\``;

function listed(names: string[]): string {
  const rest = names.length - MOST_LISTED;
  return [...names.slice(0, MOST_LISTED).map(code), ...(rest > 0 ? [`and ${rest} more`] : [])].join(", ");
}

const placeOf = ({ workTree, gitDir }: Repository) => code(workTree ?? gitDir);

export function sweepNotices({ disabled, confined, faults }: Swept): string[] {
  const keys = [...new Set([...confined.values()].flat())];
  return [
    disabled.length > 0 &&
      `Tandem renamed what appeared while the agent was at work, and that git or Claude Code would run outside the sandbox: ${listed(disabled)}. To use one, read it, and take the ending off its name when the agent has finished.`,
    keys.length > 0 &&
      `These git settings now count only in the agent's sandbox: ${listed(keys)}. They were in ${listed([...confined.keys()])}.`,
    faults.length > 0 && uncheckedNotice(faults[0]),
  ].filter((text) => text !== false);
}

export const uncheckedNotice = (fault: unknown) =>
  `Tandem could not check all that the agent has left (${code(messageOf(fault))}). Run no git and no Claude Code in its folders until you have.`;

function explain(obstacle: Obstacle, branch: string): string {
  switch (obstacle.kind) {
    case "both-moved":
      return `you and the agent both moved ${branch}`;
    case "rewritten":
      return `it rewrote ${branch}, and your branches only move forward`;
    case "in-use":
      return `${branch} is in use: in another work tree, by a merge or rebase, or for changes that you have staged`;
    case "name":
      return `the name ${branch} cannot be used`;
    case "protected":
      return `it changes ${code(obstacle.path)}, which git or Claude Code would run outside the sandbox. Read that change before you check it out`;
  }
}

export function exchangeNotices(
  repository: Repository,
  { setAside, stashes, hasStoppedHalfway, retired }: Exchanged,
): string[] {
  const place = placeOf(repository);
  const branches = setAside.slice(0, MOST_LISTED).map(({ branch, at, obstacle }) => {
    const name = branch === undefined ? "HEAD" : code(branch);
    return `In ${place} the agent's work is on the branch ${code(at)}, since ${explain(obstacle, name)}. Nothing of yours was changed, and the agent now sees ${name} as you have it.`;
  });
  return [
    ...branches,
    setAside.length > MOST_LISTED &&
      `More of its work there is on ${listed(setAside.slice(MOST_LISTED).map(({ at }) => at))}.`,
    stashes.length > 0 &&
      `In ${place} the agent has stashed changes. \`git stash apply\` brings them back from ${listed(stashes)}.`,
    hasStoppedHalfway === true &&
      `In ${place} the agent is in the middle of a merge or rebase, which your git shows only as changed files. Have it finish or abort that before you switch branch.`,
    retired !== undefined &&
      `The agent damaged its git folder for ${place}, and has a new one. Yours is untouched. The old one is kept in ${code(retired)}.`,
  ].filter((text) => text !== false);
}

export const exchangeFailedNotice = (repository: Repository, fault: unknown) =>
  `Commits could not pass between the agent and ${placeOf(repository)} (${code(messageOf(fault))}). Its git folder keeps them, and Tandem tries again at the next turn.`;
