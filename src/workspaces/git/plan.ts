import { BRANCHES, commitOf, isObjectId, REMOTES, type RefChange, type Refs, TAGS, type View } from "./views.ts";

/** Where an agent's commits go when they cannot go on the branch that it meant. */
const SET_ASIDE = `${BRANCHES}tandem/`;

/** All such branches, as a pattern for git. */
export const SET_ASIDE_PATTERN = "tandem[/-]*";

/** A shell prompt that shows the branch may expand these. */
const SHELL_CHARACTERS = /[$`\\%]/g;

/** How the two sides stood after the last exchange. */
interface Agreement {
  owner: Refs;
  agent: Refs;
  head: string;
  /** The agent's index, as the owner's last took it in. */
  tree?: string;
  /** The branches that the agent made, and that the owner has never moved. */
  agentsOwn: Set<string>;
}

export interface Sides {
  owner: View;
  agent: View;
  last: Agreement;
  agentName: string;
}

/** What the owner's git says about commits. */
export interface History {
  isAncestor(older: string, newer: string): Promise<boolean>;
  /** A protected path that one of the agent's commits among these changes, if there is one. */
  protectedChange(commits: string[]): Promise<string | undefined>;
  /** The same for the difference between a commit and a tree. */
  protectedDifference(commit: string | undefined, tree: string): Promise<string | undefined>;
}

export type Obstacle = { kind: "both-moved" | "rewritten" | "in-use" | "name" } | { kind: "protected"; path: string };

export interface Plan {
  toOwner: RefChange[];
  toAgent: RefChange[];
  /** What both sides check out. While the agent is busy, only the owner does. */
  head: string;
  /** Two trees or commits, whose difference goes into the owner's index. An absent one is empty. */
  index?: [string | undefined, string | undefined];
  setAside: { branch?: string; at: string; obstacle: Obstacle }[];
  next: Agreement;
}

/** Decides what crosses between the agent's git folder and the owner's. No commit of the owner's is ever left behind. */
export async function planExchange(sides: Sides, history: History): Promise<Plan> {
  const { owner, agent, last, agentName } = sides;
  const [forOwner, forAgent] = [new Map(owner.refs), new Map(agent.refs)];
  const agentsOwn = new Set(last.agentsOwn);
  const setAside: Plan["setAside"] = [];
  const refused = new Set<string>();
  /** The owner's changes that have to wait, since the agent is in the middle of something on that branch. */
  const postponed: string[] = [];

  function put(refs: Refs, ref: string, id: string | undefined): void {
    if (id === undefined) refs.delete(ref);
    else refs.set(ref, id);
  }

  function followOwner(ref: string): void {
    if (ref.startsWith(BRANCHES) && (agent.isBusy || agent.elsewhere.has(ref))) postponed.push(ref);
    else put(forAgent, ref, forOwner.get(ref));
  }

  async function keepAside(branch: string | undefined, id: string, obstacle: Obstacle): Promise<void> {
    for (const at of asideNames(agentName, branch ?? "detached")) {
      const there = forOwner.get(at);
      if (there === id) return;
      const isFree = there
        ? !isInUse(at, owner) && at !== owner.head && (await history.isAncestor(there, id))
        : !clashes(at, forOwner);
      if (!isFree) continue;
      forOwner.set(at, id);
      followOwner(at);
      return void setAside.push({ branch, at: at.slice(BRANCHES.length), obstacle });
    }
  }

  async function obstacleFor(ref: string, mine: string): Promise<Obstacle | undefined> {
    const theirs = owner.refs.get(ref);
    if (theirs === undefined && (clashes(ref, forOwner) || ref.search(SHELL_CHARACTERS) >= 0)) return { kind: "name" };
    if (theirs && !agentsOwn.has(ref) && !(await history.isAncestor(theirs, mine)))
      return { kind: theirs === last.owner.get(ref) ? "rewritten" : "both-moved" };
    if (isInUse(ref, owner)) return { kind: "in-use" };
    const path = await history.protectedChange([mine]);
    return path === undefined ? undefined : { kind: "protected", path };
  }

  async function moveBranch(ref: string, mine: string): Promise<void> {
    const theirs = owner.refs.get(ref);
    if (theirs && theirs !== last.owner.get(ref) && (await history.isAncestor(mine, theirs))) return followOwner(ref);
    const obstacle = await obstacleFor(ref, mine);
    if (!obstacle) {
      if (theirs === undefined) agentsOwn.add(ref);
      return void forOwner.set(ref, mine);
    }
    refused.add(ref);
    await keepAside(ref.slice(BRANCHES.length), mine, obstacle);
    followOwner(ref);
  }

  /** An agent removes only a branch of its own, and only when another of its branches has the commits. */
  async function removeBranch(ref: string, id: string): Promise<void> {
    if (!agentsOwn.has(ref) || isInUse(ref, owner) || (ref === owner.head && agent.head === ref)) return;
    for (const [other, tip] of agent.refs)
      if (other.startsWith(BRANCHES) && (await history.isAncestor(id, tip))) return void forOwner.delete(ref);
  }

  const moved = (now: Refs, before: Refs) =>
    [...new Set([...now.keys(), ...before.keys()])].filter((ref) => now.get(ref) !== before.get(ref));
  const differs = (ref: string) => owner.refs.get(ref) !== agent.refs.get(ref);
  const byOwner = moved(owner.refs, last.owner);
  const byAgent = moved(agent.refs, last.agent).filter((ref) => differs(ref) && !ref.startsWith(REMOTES));
  const {
    removed = [],
    branches = [],
    tags = [],
  } = Object.groupBy(byAgent, (ref) => (!agent.refs.has(ref) ? "removed" : ref.startsWith(TAGS) ? "tags" : "branches"));
  const tipOf = (ref: string) => agent.refs.get(ref) ?? "";

  for (const ref of byOwner) {
    agentsOwn.delete(ref);
    if (differs(ref) && !branches.includes(ref)) followOwner(ref);
  }
  for (const ref of removed) await removeBranch(ref, owner.refs.get(ref) ?? "");
  for (const ref of branches) await moveBranch(ref, tipOf(ref));
  const newTags = tags.filter(
    (ref) => !owner.refs.has(ref) && !clashes(ref, forOwner) && ref.search(SHELL_CHARACTERS) < 0,
  );
  if (newTags.length > 0 && !(await history.protectedChange(newTags.map(tipOf))))
    for (const ref of newTags) forOwner.set(ref, tipOf(ref));

  /** The two share one work tree, so the owner's HEAD and index follow the agent's unless the owner has a use for them. */
  async function obstacleForHead(): Promise<Obstacle | undefined> {
    if (agent.isBusy || owner.isBusy || !owner.tree || refused.has(agent.head)) return { kind: "in-use" };
    if (agent.head === owner.head) return undefined;
    if (owner.head !== last.head) return { kind: "both-moved" };
    if (owner.elsewhere.has(agent.head)) return { kind: "in-use" };
    if (agent.head.search(SHELL_CHARACTERS) >= 0) return { kind: "name" };
    const commit = commitOf(agent.head, forOwner);
    const path = commit && (await history.protectedChange([commit]));
    return path ? { kind: "protected", path } : undefined;
  }

  const obstacle = await obstacleForHead();
  const head = obstacle ? owner.head : agent.head;
  if (obstacle && !agent.isBusy && isObjectId(agent.head) && agent.head !== last.head)
    await keepAside(undefined, agent.head, obstacle);
  // The branch that the owner stays on is not removed from under them.
  if (owner.refs.has(head) && !forOwner.has(head)) put(forOwner, head, owner.refs.get(head));

  const [before, after] = [commitOf(owner.head, owner.refs), commitOf(head, forOwner)];
  const isStaged = agent.tree !== last.tree;
  const takesIndex =
    !obstacle && last.tree && agent.tree && !(isStaged && (await history.protectedDifference(after, agent.tree)));
  const [from, to] = takesIndex ? [last.tree, agent.tree] : [before, after];

  const seenByAgent = new Map(forOwner);
  for (const ref of postponed) put(seenByAgent, ref, last.owner.get(ref));
  return {
    toOwner: changes(owner.refs, forOwner),
    toAgent: changes(agent.refs, forAgent),
    head,
    index: from === to || owner.tree === undefined ? undefined : [from, to],
    setAside,
    next: {
      owner: seenByAgent,
      agent: forAgent,
      head: agent.isBusy ? last.head : head,
      tree: last.tree,
      agentsOwn: new Set(agentsOwn.values().filter((ref) => forOwner.has(ref))),
    },
  };

  function changes(before: Refs, after: Refs): RefChange[] {
    return moved(after, before).map((ref) => ({ ref, from: before.get(ref), to: after.get(ref) }));
  }
}

const isInUse = (ref: string, { elsewhere, isBusy, head }: View) => elsewhere.has(ref) || (isBusy && ref === head);

/** Refs are files, so `a` and `a/b` cannot both exist, nor on some disks `a` and `A`. */
function clashes(ref: string, refs: Refs): boolean {
  const folded = `${ref.toLowerCase()}/`;
  return refs.keys().some((other) => {
    const name = `${other.toLowerCase()}/`;
    return name.startsWith(folded) || folded.startsWith(name);
  });
}

function* asideNames(agentName: string, branch: string): Generator<string> {
  const name = `${agentName}/${branch}`.replace(SHELL_CHARACTERS, "-");
  for (let count = 1; ; count++) {
    const ending = count === 1 ? "" : `-${count}`;
    yield `${SET_ASIDE}${name}${ending}`;
    // For when a branch has taken the name of one of the folders above.
    if (count > 20) yield `${BRANCHES}tandem-${name.replaceAll("/", "-")}${ending}`;
  }
}
