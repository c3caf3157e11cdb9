import { expect, test } from "vitest";
import { planExchange } from "./plan.ts";

// A commit is named by its history: `ab` is a child of `a`. One with `!` in it changes a protected path.
const history = {
  isAncestor: async (older, newer) => newer.startsWith(older),
  protectedChange: async (commits) => (commits.some((id) => id.includes("!")) ? "hook" : undefined),
  protectedDifference: async (_, tree) => (tree.includes("!") ? "hook" : undefined),
};

const full = (name) => (name.startsWith("refs/") ? name : `refs/heads/${name}`);
const refsOf = (text) => new Map(text.split(" ").map((pair) => [full(pair.split("=")[0]), pair.split("=")[1]]));
const view = (text, { head = "main", elsewhere = [], ...rest } = {}) => ({
  ...{ refs: refsOf(text), head: full(head), tree: "t", isHalfway: false, elsewhere: new Set(elsewhere.map(full)) },
  ...rest,
});
const shown = (changes) => changes.map(({ ref, to }) => `${ref.replace("refs/heads/", "")}=${to ?? ""}`).join(" ");

function plan(before, owner, agent, madeByAgent = []) {
  const last = { owner: refsOf(before), agent: refsOf(before), head: full("main"), tree: "t" };
  return planExchange(
    { owner, agent, agentName: "c", last: { ...last, madeByAgent: new Set(madeByAgent.map(full)) } },
    history,
  );
}

test.each([
  // What, before, the owner now, the agent now, to the owner, to the agent
  ["the agent commits", "main=a", "main=a", "main=ab", "main=ab", ""],
  ["the owner commits", "main=a", "main=ab", "main=a", "", "main=ab"],
  ["the owner goes back", "main=ab", "main=a", "main=ab", "", "main=a"],
  ["the owner has the agent's commit, and more", "main=a", "main=abc", "main=ab", "", "main=abc"],
  ["both commit", "main=a", "main=ab", "main=ac", "tandem/c/main=ac", "main=ab tandem/c/main=ac"],
  ["the agent goes back", "main=ab", "main=ab", "main=a", "tandem/c/main=a", "main=ab tandem/c/main=a"],
  ["the agent removes a branch of the owner's", "main=a x=a", "main=a x=a", "main=a", "", ""],
  ["the owner removes a branch", "main=a x=a", "main=a", "main=a x=a", "", "x="],
  ["names clash", "main=a", "main=a x=a", "main=a x/y=ab", "tandem/c/x/y=ab", "x=a tandem/c/x/y=ab x/y="],
  ["a name is for the shell", "main=a", "main=a", "main=a $(x)=a", "tandem/c/-(x)=a", "tandem/c/-(x)=a $(x)="],
  [
    "a branch is named tandem",
    "main=ab tandem=a",
    "main=ab tandem=a",
    "main=a tandem=a",
    "tandem-c-main-21=a",
    "main=ab tandem-c-main-21=a",
  ],
  ["a commit changes a hook", "main=a", "main=a", "main=a!", "tandem/c/main=a!", "main=a tandem/c/main=a!"],
  ["so does a tag", "main=a", "main=a", "main=a refs/tags/v=a!", "", ""],
  ["the agent moves a tag", "main=a refs/tags/v=a", "main=a refs/tags/v=a", "main=a refs/tags/v=b", "", ""],
  ["the agent fetches", "main=a", "main=a", "main=a refs/remotes/o/x=b", "", ""],
])("%s", async (_, before, owner, agent, toOwner, toAgent) => {
  const planned = await plan(before, view(owner), view(agent));
  expect([shown(planned.toOwner), shown(planned.toAgent)]).toEqual([toOwner, toAgent]);
});

test("an agent rewrites or removes a branch of its own only while the owner has not moved it, and loses no commit", async () => {
  const toOwner = async (owner, agent) => shown((await plan("main=a x=ab", view(owner), view(agent), ["x"])).toOwner);
  expect(await toOwner("main=a x=ab", "main=a x=ac")).toBe("x=ac");
  expect(await toOwner("main=a x=abd", "main=a x=ac")).toBe("tandem/c/x=ac");
  expect(await toOwner("main=a x=ab", "main=a y=ab")).toBe("y=ab x=");
  expect(await toOwner("main=a x=ab", "main=a")).toBe("");
});

test("only the tag that changes a hook is kept back, and it is named", async () => {
  const { toOwner, withheldTags } = await plan("main=a", view("main=a"), view("main=a refs/tags/v=a! refs/tags/w=a"));
  expect([shown(toOwner), withheldTags]).toEqual(["refs/tags/w=a", [{ tag: "v", path: "hook" }]]);
});

test("a branch that either side is using stays where it is", async () => {
  const inWorkTree = await plan(
    "main=a x=a",
    view("main=a x=a", { elsewhere: ["x"] }),
    view("main=a x=ab", { head: "x", tree: "u" }),
  );
  expect(inWorkTree).toMatchObject({
    head: full("main"),
    index: undefined,
    setAside: [{ refusal: { kind: "other-work-tree" } }],
  });

  const rebasing = await plan("main=a", view("main=ab"), view("main=a", { isHalfway: true }));
  expect(rebasing.toAgent).toEqual([]);
  const finished = await planExchange(
    { owner: view("main=ab"), agent: view("main=a"), last: rebasing.next, agentName: "c" },
    history,
  );
  expect(shown(finished.toAgent)).toBe("main=ab");
});

test("the owner's HEAD and index follow the agent's, unless the owner has switched or a hook is staged", async () => {
  const agent = view("main=a x=ab", { head: "x", tree: "u" });
  expect(await plan("main=a", view("main=a"), agent)).toMatchObject({ head: full("x"), index: ["t", "u"] });
  expect(await plan("main=a", view("main=a y=a", { head: "y" }), agent)).toMatchObject({
    head: full("y"),
    index: undefined,
  });
  expect(await plan("main=a", view("main=a"), view("main=ab", { tree: "u!" }))).toMatchObject({ index: ["a", "ab"] });
});
