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
  madeByAgent: Set<string>;
}

export interface Sides {
  owner: View;
  agent: View;
  last: Agreement;
  agentName: string;
  /** Whether the owner's index has turned out not to take the agent's changes. */
  isIndexTaken?: boolean;
}

/** What the owner's git says about commits. */
export interface History {
  isAncestor(older: string, newer: string): Promise<boolean>;
  /** A protected path that one of the agent's commits among these changes, if there is one. */
  protectedChange(commits: string[]): Promise<string | undefined>;
  /** The same for the difference between a commit and a tree. */
  protectedDifference(commit: string | undefined, tree: string): Promise<string | undefined>;
}

/** Why something of the agent's does not reach the owner as it was meant. */
export type Refusal =
  | { kind: "both-moved" | "rewritten" | "other-work-tree" | "halfway" | "index" | "name" }
  | { kind: "protected"; path: string };

export interface Plan {
  toOwner: RefChange[];
  toAgent: RefChange[];
  /** What both sides check out. While the agent is halfway through something, only the owner does. */
  head: string;
  /** Two trees or commits, whose difference goes into the owner's index. An absent one is empty. */
  index?: [string | undefined, string | undefined];
  setAside: { branch?: string; at: string; refusal: Refusal }[];
  /** New tags that stay with the agent, each with a protected path that it changes. */
  withheldTags: { tag: string; path: string }[];
  /** Set if the agent has switched branch, the owner does not follow, and `setAside` does not say so. */
  notSwitched?: { branch: string; refusal: Refusal };
  next: Agreement;
}

/** Decides what crosses between the agent's git folder and the owner's. No commit of the owner's is ever left behind. */
export async function planExchange(sides: Sides, history: History): Promise<Plan> {
  const { owner, agent, last, agentName } = sides;
  const [forOwner, forAgent] = [new Map(owner.refs), new Map(agent.refs)];
  const madeByAgent = new Set(last.madeByAgent);
  const setAside: Plan["setAside"] = [];
  const refused = new Set<string>();
  /** The owner's changes that have to wait, since the agent is in the middle of something on that branch. */
  const postponed: string[] = [];

  function put(refs: Refs, ref: string, id: string | undefined): void {
    if (id === undefined) refs.delete(ref);
    else refs.set(ref, id);
  }

  function followOwner(ref: string): void {
    if (ref.startsWith(BRANCHES) && (agent.isHalfway || agent.elsewhere.has(ref))) postponed.push(ref);
    else put(forAgent, ref, forOwner.get(ref));
  }

  const workTreeInUse = (): Refusal | undefined =>
    owner.isHalfway ? { kind: "halfway" } : sides.isIndexTaken ? { kind: "index" } : undefined;

  /** Why a branch of the owner's has to stay where it is. */
  function inUse(ref: string): Refusal | undefined {
    if (owner.elsewhere.has(ref)) return { kind: "other-work-tree" };
    return ref === owner.head ? workTreeInUse() : undefined;
  }

  async function keepAside(branch: string | undefined, id: string, refusal: Refusal): Promise<void> {
    for (const at of asideNames(agentName, branch ?? "detached")) {
      const there = forOwner.get(at);
      if (there === id) return;
      const isFree = there
        ? !inUse(at) && at !== owner.head && (await history.isAncestor(there, id))
        : !clashes(at, forOwner);
      if (!isFree) continue;
      forOwner.set(at, id);
      followOwner(at);
      return void setAside.push({ branch, at: at.slice(BRANCHES.length), refusal });
    }
  }

  async function refusalFor(ref: string, agentTip: string): Promise<Refusal | undefined> {
    const ownerTip = owner.refs.get(ref);
    if (ownerTip === undefined && (clashes(ref, forOwner) || ref.search(SHELL_CHARACTERS) >= 0))
      return { kind: "name" };
    if (ownerTip && !madeByAgent.has(ref) && !(await history.isAncestor(ownerTip, agentTip)))
      return { kind: ownerTip === last.owner.get(ref) ? "rewritten" : "both-moved" };
    const path = await history.protectedChange([agentTip]);
    return path === undefined ? inUse(ref) : { kind: "protected", path };
  }

  async function moveBranch(ref: string, agentTip: string): Promise<void> {
    const ownerTip = owner.refs.get(ref);
    if (ownerTip && ownerTip !== last.owner.get(ref) && (await history.isAncestor(agentTip, ownerTip)))
      return followOwner(ref);
    const refusal = await refusalFor(ref, agentTip);
    if (!refusal) {
      if (ownerTip === undefined) madeByAgent.add(ref);
      return void forOwner.set(ref, agentTip);
    }
    refused.add(ref);
    await keepAside(ref.slice(BRANCHES.length), agentTip, refusal);
    followOwner(ref);
  }

  /** An agent removes only a branch of its own, and only when another of its branches has the commits. */
  async function removeBranch(ref: string, id: string): Promise<void> {
    if (!madeByAgent.has(ref) || inUse(ref) || (ref === owner.head && agent.head === ref)) return;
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
    madeByAgent.delete(ref);
    if (differs(ref) && !branches.includes(ref)) followOwner(ref);
  }
  for (const ref of removed) await removeBranch(ref, owner.refs.get(ref) ?? "");
  for (const ref of branches) await moveBranch(ref, tipOf(ref));
  const newTags = tags.filter(
    (ref) => !owner.refs.has(ref) && !clashes(ref, forOwner) && ref.search(SHELL_CHARACTERS) < 0,
  );
  const withheldTags: Plan["withheldTags"] = [];
  // A fetch brings many tags at once, and one look at them all is mostly enough.
  const isAnyUnsafe = newTags.length > 0 && (await history.protectedChange(newTags.map(tipOf)));
  for (const ref of newTags) {
    const path = isAnyUnsafe && (await history.protectedChange([tipOf(ref)]));
    if (path) withheldTags.push({ tag: ref.slice(TAGS.length), path });
    else forOwner.set(ref, tipOf(ref));
  }

  /** The two share one work tree, so the owner's HEAD and index follow the agent's unless the owner has a use for them. */
  async function refusalForHead(): Promise<Refusal | undefined> {
    if (workTreeInUse() || agent.head === owner.head) return workTreeInUse();
    if (owner.head !== last.head) return { kind: "both-moved" };
    if (owner.elsewhere.has(agent.head)) return { kind: "other-work-tree" };
    if (agent.head.search(SHELL_CHARACTERS) >= 0) return { kind: "name" };
    const commit = commitOf(agent.head, forOwner);
    const path = commit && (await history.protectedChange([commit]));
    return path ? { kind: "protected", path } : undefined;
  }

  const mayFollow = !agent.isHalfway && !refused.has(agent.head) && (owner.tree !== undefined || owner.isHalfway);
  const refusal = mayFollow ? await refusalForHead() : undefined;
  const follows = mayFollow && !refusal;
  const head = follows ? agent.head : owner.head;
  const isLeftBehind = refusal !== undefined && agent.head !== last.head && agent.head !== head;
  if (isLeftBehind && isObjectId(agent.head)) await keepAside(undefined, agent.head, refusal);
  // The branch that the owner stays on is not removed from under them.
  if (owner.refs.has(head) && !forOwner.has(head)) put(forOwner, head, owner.refs.get(head));

  const [before, after] = [commitOf(owner.head, owner.refs), commitOf(head, forOwner)];
  const isStaged = agent.tree !== last.tree;
  const takesIndex =
    follows && last.tree && agent.tree && !(isStaged && (await history.protectedDifference(after, agent.tree)));
  const [from, to] = takesIndex ? [last.tree, agent.tree] : [before, after];

  const seenByAgent = new Map(forOwner);
  for (const ref of postponed) put(seenByAgent, ref, last.owner.get(ref));
  return {
    toOwner: changes(owner.refs, forOwner),
    toAgent: changes(agent.refs, forAgent),
    head,
    index: from === to || owner.tree === undefined || sides.isIndexTaken ? undefined : [from, to],
    setAside,
    withheldTags,
    notSwitched:
      isLeftBehind && !isObjectId(agent.head) ? { branch: agent.head.slice(BRANCHES.length), refusal } : undefined,
    next: {
      owner: seenByAgent,
      agent: forAgent,
      head: agent.isHalfway ? last.head : head,
      tree: last.tree,
      madeByAgent: new Set(madeByAgent.values().filter((ref) => forOwner.has(ref))),
    },
  };

  function changes(before: Refs, after: Refs): RefChange[] {
    return moved(after, before).map((ref) => ({ ref, from: before.get(ref), to: after.get(ref) }));
  }
}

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
