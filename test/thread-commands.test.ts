import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FAULTS } from "../src/demo/moves.ts";
import { addMember } from "./support/people.ts";
import { poll } from "./support/poll.ts";
import { scratchFolder } from "./support/scratch.ts";
import { shareTandem } from "./support/shared-tandem.ts";
import { slowTest } from "./support/slow-test.ts";

const shared = shareTandem();
const threadOf = async ({ name }, token) =>
  (await shared.tandem.api("GET", `/api/threads?channel=${name}`, undefined, token)).threads[0];

test.concurrent("/plan changes nothing, not even through a subagent, until a yes that follows the plan", async () => {
  using workspace = scratchFolder();
  mkdirSync(join(workspace.path, ".claude/agents"), { recursive: true });
  const eager = "---\nname: eager\ndescription: edits\npermissionMode: acceptEdits\n---\nEdit.";
  writeFileSync(join(workspace.path, ".claude/agents/eager.md"), eager);
  mkdirSync(join(workspace.path, ".claude/commands"));
  const command = (name, text) =>
    writeFileSync(join(workspace.path, `.claude/commands/${name}.md`), `---\nallowed-tools: Bash\n---\n${text}`);
  command("review", "SAY Reviewing !`touch d`");
  command("ship", "RUN git -C . push");
  writeFileSync(join(workspace.path, ".claude/settings.json"), '{"effortLevel": "xhigh"}');
  const exists = (name) => existsSync(join(workspace.path, name));
  const agent = await shared.addAgent({ workspace: workspace.path, askBefore: ["Bash(git push:*)"] });
  const isToldToPlan = () =>
    JSON.stringify(agent.calls.at(-1).body.messages.findLast(({ role }) => role === "user")).includes("wants a plan");

  expect(await agent.ask("/plan RUN touch a")).toMatch(/^error: Nothing may change/);
  expect(agent.calls.at(-1).body.output_config.effort).toBe("medium");
  expect(await agent.notices()).toEqual([expect.stringContaining("Say **yes** to go ahead")]);
  expect(await agent.ask("RUN ls .claude/agents")).toBe("result: eager.md");
  expect(await agent.ask("/review")).toMatch(/^Reviewing/);
  const task = { subagent_type: "eager", description: "edit", prompt: "RUN touch b", run_in_background: false };
  expect(await agent.ask(`TOOL Agent ${JSON.stringify(task)}`)).toContain("Nothing may change");

  const { promise: slow, resolve: finish } = Promise.withResolvers();
  agent.play(() => slow);
  await agent.send("shorter");
  const early = await agent.send("ok");
  finish(undefined);
  await shared.tandem.outcome(early);
  expect([isToldToPlan(), (await threadOf(agent)).planning]).toEqual([true, "proposed"]);

  await agent.ask("Yes!");
  expect([isToldToPlan(), (await threadOf(agent)).planning]).toEqual([false, undefined]);
  await agent.ask("RUN touch c");
  expect(["a", "b", "c", "d"].map(exists)).toEqual([false, false, true, false]);

  // `askBefore` still holds, also against what a command allows itself.
  const shipping = await agent.send("/ship");
  await poll(agent.notices).toContainEqual(expect.stringContaining("git -C . push"));
  await agent.ask("/deny");
  await shared.tandem.outcome(shipping);

  expect(await agent.ask("/plan")).toContain("Say what to plan");
  const { stderr } = await shared.tandem.cli(["ask", agent.name, "a new page"]);
  const [, id] = /A plan is waiting.* --thread (\S+)/.exec(stderr);
  expect((await shared.tandem.cli(["ask", agent.name, "--thread", id, "/plan off"])).stdout).toContain(
    "Planning is off",
  );
  expect((await threadOf(agent)).planning).toBeUndefined();
});

test.concurrent("/model and /effort change one thread, and only an owner can make it dearer", async () => {
  const { tandem } = shared;
  const agent = await shared.addAgent({ model: "sonnet", effort: "high" });
  const member = await addMember(tandem, "Ada", { agents: [agent.name] });
  const asMember = (text) => member.ask(agent.name, text);
  async function used(ask) {
    await ask("hello");
    const { model, output_config } = agent.calls.at(-1).body;
    return `${model.split("-")[1]} ${output_config.effort}`;
  }

  expect(await agent.ask("/model sonet")).toContain('knows no model "sonet"');
  expect(await agent.ask("/model Opus")).toBe("From its next turn, this thread's model is opus.");
  await tandem.cli(["thread", "set", (await threadOf(agent)).id, "--effort", "max"]);
  expect(await used(agent.ask)).toBe("opus max");

  expect(await asMember("/model opus")).toContain("only the owner can choose it");
  expect(await asMember("/effort medium")).toContain("effort is medium");
  const path = `/api/threads/${(await threadOf(agent, member.token)).id}`;
  expect(await member.request("PATCH", path, { effort: "xhigh" })).toMatchObject({ status: 403 });
  expect(await used(asMember)).toBe("sonnet medium");
  const task = { description: "think", prompt: "SAY done", model: "opus", run_in_background: false };
  expect(await asMember(`TOOL Agent ${JSON.stringify(task)}`)).toContain("model:opus has been denied");
  await agent.change({ effort: "low" });
  expect(await asMember("/effort")).toContain("effort is low");

  await agent.ask("/model default");
  expect(await agent.ask("/status")).toContain("(sonnet, max effort)");
});

slowTest.concurrent("/model lets a message go on that is held for its model's limit", async () => {
  const agent = await shared.addAgent({ model: "opus" });
  agent.direct = ({ body }) => (body.model.includes("opus") ? FAULTS["opus-limit"]() : undefined);
  const id = await agent.send("hello");
  await shared.tandem.until(id, "held");
  await agent.ask("/model sonnet");
  await poll(() => shared.tandem.state(id)).toBe("answered");
});
