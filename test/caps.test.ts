import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { callTool } from "../src/demo/moves.ts";
import { poll } from "./support/poll.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { slowTest } from "./support/slow-test.ts";
import { connect } from "./support/terminal.ts";

const fresh = reuseTandem();

const noteCall = (input) => `TOOL mcp__tandem__create-note ${JSON.stringify(input)}`;

test("a turn that passes the memory cap ends with the reason and its words, and the session goes on", async () => {
  const tandem = await fresh();
  await tandem.ask("assistant", "hello");
  // The process that is warm by now was started under other caps.
  expect((await tandem.cli(["settings", "maxSandboxMemoryMb", "200"])).code).toBe(0);
  const hog = `perl -e '$x = "x" x shift; sleep 600' 210000000`;
  const { message } = await tandem.outcome(await tandem.send("assistant", `STEPS SAY Building now. | RUN ${hog}`));

  expect(message).toMatchObject({ state: "failed", why: { code: "cap" } });
  expect(message.reason).toBe(
    "The agent was stopped, because its sandbox passed its cap of 200 MB of memory. " +
      "Raise the cap with `tandem settings maxSandboxMemoryMb NUMBER`.",
  );
  expect(await tandem.replies("assistant")).toEqual(["echo: hello", "Building now."]);
  expect(await tandem.ask("assistant", "and now?")).toBe("echo: and now?");
  expect(tandem.model.calls.at(-1).json).toMatch(/Building now\..*passed its cap of 200 MB/s);
});

test("an agent over its disk cap can still talk and delete files, and `usage --disk` shows them", async () => {
  const tandem = await fresh();
  await tandem.settings({ maxPrivateDiskMb: 45 });
  const outcomeOf = async (text) => (await tandem.outcome(await tandem.send("assistant", text))).message;
  expect((await outcomeOf("RUN fallocate -l 50M big")).reason).toMatch(/private files passed their cap of 45 MB/);
  expect(await tandem.ask("assistant", "RUN ls")).toBe("result: big");

  const { usage } = await tandem.api("GET", "/api/usage/disk");
  expect(usage.find(({ kind }) => kind === "agent")).toMatchObject({
    name: "assistant",
    bytes: expect.closeTo(50 * 2 ** 20, -6),
  });
  expect((await tandem.cli(["usage", "--disk"])).stdout).toMatch(/Private files +assistant .* 50\.\d MB/);

  expect((await outcomeOf("RUN fallocate -l 30M more")).state).toBe("failed");
  expect(await tandem.ask("assistant", "RUN rm big more; fallocate -l 10M small; ls")).toBe("result: small");
});

slowTest(
  "failing turns and restarts take an agent no further than twice its disk cap, where its shell still works",
  async () => {
    const tandem = await fresh();
    await tandem.settings({ maxPrivateDiskMb: 40 });
    const write = async (file) =>
      (await tandem.outcome(await tandem.send("assistant", `RUN fallocate -l ${file}`))).message;
    for (const file of ["50M big", "35M one", "35M two"]) expect((await write(file)).state).toBe("failed");
    await tandem.restart();
    expect((await write("35M three")).reason).toMatch(/cap of 40 MB.*Raise the cap/);

    using shell = await connect(tandem, "/terminal/assistant?mode=shell");
    expect(await shell.run("echo *; rm big")).toBe("big one");
    shell.type("fallocate -l 80M huge\r");
    expect(await shell.ended()).toMatch(/cap of 40 MB/);
    using second = await connect(tandem, "/terminal/assistant?mode=shell");
    await second.run("rm huge");
    expect(await tandem.ask("assistant", "RUN echo *; rm *")).toBe("result: one");
  },
);

slowTest("a cap that is passed between turns is told to the chat", async () => {
  const tandem = await fresh();
  await tandem.settings({ maxSandboxProcesses: 150 });
  expect((await tandem.cli(["settings"])).stdout).toMatch(/maxSandboxMemoryMb +half the machine's/);
  const later = "until [ -e go ]; do sleep 0.05; done; perl -e 'fork or sleep 600 for 1..160; sleep 600'";
  await tandem.ask("assistant", `RUN (setsid sh -c "${later}" >/dev/null 2>&1 &)`);
  mkdirSync(join((await tandem.api("GET", "/api/agents")).agents[0].workspace, "go"));
  await poll(() => tandem.notices("assistant")).toEqual([expect.stringContaining("cap of 150 processes")]);
});

test.each([
  ["maxTurnNoteWrites", 2, { notes: [{ content: "second" }, { content: "third" }] }],
  ["maxTurnNoteMb", 1, { content: "long ".repeat(220_000) }],
])("the write that would pass %s ends the turn, and the next turn may write again", async (cap, limit, tooMuch) => {
  const tandem = await fresh();
  await tandem.settings({ [cap]: limit });
  tandem.model.play(...[{ content: "first" }, tooMuch].map((input) => callTool("mcp__tandem__create-note", input)));
  const { message } = await tandem.outcome(await tandem.send("assistant", "write"));
  expect(message.reason).toContain(`tandem settings ${cap} NUMBER`);

  await tandem.ask("assistant", noteCall({ content: "later" }));
  const contents = (await tandem.notes("")).map(({ content }) => content.slice(0, 6));
  expect(contents.filter((start) => /^(first|second|third|long|later)/.test(start))).toEqual(["first", "later"]);
});
