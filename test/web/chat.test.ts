import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { say } from "../../src/demo/moves.ts";
import { checkPage, startWeb, tabTo } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { poll } from "../support/poll.ts";
import { slowTest } from "../support/slow-test.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeAll(async () => {
  web = await startWeb({
    agents: [
      { name: "careful", permissions: "ask" },
      { name: "planner", mode: "multi-threaded" },
      { name: "busy" },
      { name: "boss", delegates: "assistant" },
    ],
  });
});
afterAll(() => web[Symbol.asyncDispose]());

/** Has the model answer `text` with `reply`. */
function script(text, reply) {
  web.tandem.model.direct = (call) => (call.text === text ? say(reply) : undefined);
}

test("the first load is under 250 KB of compressed script", async () => {
  await using page = await web.open("/chat/assistant");
  await chatOf(page).box.waitFor();
  const sizes = await page.evaluate(() =>
    performance.getEntriesByType("resource").flatMap((one) => (one.name.endsWith(".js") ? [one.encodedBodySize] : [])),
  );
  expect(Math.min(...sizes)).toBeGreaterThan(0);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(250_000);
});

test("replies are Markdown, and nothing in a message runs, loads or goes missing (W2)", async () => {
  await using page = await web.open("/chat/assistant");
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  const chat = chatOf(page);
  const typed = "Run deploy <name> with Map<string, number>; it costs $5 or $8";
  await chat.say(typed);
  expect(await chat.sent(typed).locator(".bubble").textContent()).toBe(typed);
  expect(await chat.reply(typed).locator(".markdown").textContent()).toBe(`echo: ${typed}`);

  const elsewhere = `${web.tandem.model.url}/pixel.png`;
  const html = `<script>document.title = "ran"</script><img src="${elsewhere}" onerror="document.title = 'ran'">`;
  const code = `const long = "${"wide ".repeat(40)}";`;
  const blocks = [
    "### Plan",
    "| Day | Cost |\n|--|--:|\n| Monday | 5 |",
    `\`\`\`js\n${code}\n\`\`\``,
    "- [x] a &amp; b",
    html,
  ];
  script(
    "show",
    [...blocks, `![pixel](${elsewhere}) [run](javascript:alert(1)) <javascript:alert(2)>`, "x".repeat(300)].join(
      "\n\n",
    ),
  );
  await chat.say("show");
  const reply = chat.reply("Plan");
  await reply.getByRole("cell", { name: "Monday" }).waitFor();
  expect(await reply.locator(".hljs-keyword").textContent()).toBe("const");
  await reply.getByRole("button", { name: "Copy code" }).click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(code);
  for (const text of [html, "[run](javascript:alert(1))", "a & b"]) expect(await reply.textContent()).toContain(text);
  expect(await reply.locator("img, script").count()).toBe(0);
  expect(await reply.locator("a").evaluateAll((links) => links.map((link) => link.href))).toEqual([elsewhere]);
  await checkPage(page, "chat-markdown");

  for (const [name, tangle] of Object.entries({ unclosed: "_a*".repeat(19_000), nested: "> ".repeat(1000) })) {
    script(name, `${tangle} **${name}**`);
    await chat.say(name);
    await chat.reply(`**${name}**`).waitFor();
  }
});

slowTest("a draft survives a reload, and neither Shift+Enter nor an IME's Enter sends it (W3)", async () => {
  await using page = await web.open("/chat/assistant");
  const chat = chatOf(page);
  await chat.box.fill("first");
  await chat.box.press("Shift+Enter");
  await chat.box.pressSequentially("にほん");
  await chat.box.dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await chat.box.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  await page.reload();
  expect(await chat.box.inputValue()).toBe("first\nにほん");
  expect(await web.tandem.textsFrom("operator", "assistant")).not.toContain("first\nにほん");

  await chat.button("Send").click();
  await chat.reply("にほん").waitFor();
  await page.reload();
  expect(await chat.box.inputValue()).toBe("");
});

test("files come by picker, paste and drop and survive a reload, and an agent's page is a download", async () => {
  await using page = await web.open("/chat/assistant");
  const chat = chatOf(page);
  const picker = page.locator("input[type=file]");
  const give = (type, name, size) =>
    chat.box.evaluate(
      (box, [type, name, size]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(size)], name));
        const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
        box.dispatchEvent(type === "paste" ? new ClipboardEvent(type, init) : new DragEvent(type, init));
      },
      [type, name, size],
    );
  await picker.setInputFiles({ name: "picked.txt", mimeType: "text/plain", buffer: Buffer.from("hello") });
  await give("paste", "pasted.bin", 3);
  await chat.button("Remove pasted.bin").waitFor();
  await give("drop", "empty.bin", 0);
  await chat.button("Remove empty.bin").waitFor();
  await give("drop", "huge.bin", 36 * 2 ** 20);
  await page.getByRole("alert").filter({ hasText: "35 MB" }).waitFor();
  await give("drop", "unwanted.bin", 1);
  await chat.button("Remove unwanted.bin").click();
  const kept = () =>
    page.evaluate(async () => {
      const answerOf = (request) =>
        new Promise((done) => request.addEventListener("success", () => done(request.result)));
      const database = await answerOf(indexedDB.open("/app/drafts"));
      return answerOf(database.transaction("files").objectStore("files").count());
    });
  await expect.poll(kept).toBe(3);
  await page.reload();
  await chat.button("Remove empty.bin").waitFor();
  await chat.say("RUN echo '<script>alert(1)</script>' > /tmp/page.html");
  const { files } = (await web.tandem.messages("assistant")).findLast((message) => message.files);
  expect(files.map(({ name, size }) => `${name} ${size}`)).toEqual(["picked.txt 5", "pasted.bin 3", "empty.bin 0"]);
  await expect.poll(kept).toBe(0);

  await chat.say('TOOL mcp__tandem__send-file {"path": "/tmp/page.html"}');
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "page.html" }).click(),
  ]);
  expect(readFileSync(await download.path(), "utf8")).toBe("<script>alert(1)</script>\n");

  await page.evaluate(() => {
    IDBObjectStore.prototype.put = () => {
      throw new DOMException("full", "QuotaExceededError");
    };
  });
  await give("drop", "unkept.bin", 1);
  await chat.button("Remove unkept.bin").waitFor();
  await page.reload();
  await page.getByRole("alert").filter({ hasText: "did not keep unkept.bin" }).waitFor();
  expect(page.errors).toEqual([]);
});

test("a reply streams, and can be stopped; a message can be cancelled, retried, or steer the turn", async () => {
  await using page = await web.open("/chat/busy");
  const chat = chatOf(page);
  await chat.say("DRIP 5000 50");
  await chat.live.getByText(/^w0 w1 w2/).waitFor();
  await chat.say("next in line");
  await chat.sent("next in line").getByRole("button", { name: "Cancel" }).click();
  await chat.sent("next in line").getByText("Cancelled on request").waitFor();
  await tabTo(page, chat.button("Stop"));
  await page.keyboard.press("Enter");
  await chat.sent("DRIP").getByText("Stopped on request").waitFor();
  expect(await chat.live.count()).toBe(0);
  await chat.reply("w0 w1 w2").getByText("Unfinished").waitFor();

  const resume = web.tandem.model.pause("next in line");
  await chat.sent("next in line").getByRole("button", { name: "Retry" }).click();
  await chat.box.fill("and briefly");
  await chat.button("Steer").click();
  await chat.sent("and briefly").getByText("Running").waitFor();
  expect(await chat.sent("and briefly").textContent()).toMatch(/^Youand briefly.*Steering/);
  await chat.box.fill("one more thing");
  await checkPage(page, "chat-running");
  resume();
  await chat.reply("and briefly").waitFor();

  await chat.say("FAIL 404");
  await chat.sent("FAIL 404").getByText("does not offer").waitFor();
  await chat.sent("FAIL 404").getByRole("button", { name: "Retry" }).waitFor();
});

test("a reply shows its text and tool calls in order, also to someone who comes in the middle of it", async () => {
  const { tandem } = web;
  await tandem.define({ name: "traveller" });
  const wait = "until [ -e go ]; do sleep 0.05; done; echo $((7 * 6))";
  const id = await tandem.send("traveller", `STEPS THINK Hm. | SAY Take the **07:42**. | RUN ${wait} | SAY Saved.`);
  await expect.poll(async () => (await tandem.timeline(id)).timeline.map(({ kind }) => kind)).toContain("tool");
  await using page = await web.open("/chat/traveller");
  const chat = chatOf(page);
  await chat.live.getByText("Take the 07:42.").waitFor();
  await chat.live.getByLabel("No result").waitFor();

  const { agents } = await tandem.api("GET", "/api/agents");
  mkdirSync(join(agents.find(({ name }) => name === "traveller").workspace, "go"));
  const reply = chat.reply("Saved.");
  expect(await reply.textContent()).toMatch(/^travellerTake the 07:42\.Ranuntil .*Saved\./);
  await reply.getByText("Ran", { exact: true }).click();
  await reply.getByText("42", { exact: true }).waitFor();
  await page.getByText("Context 1% full").waitFor();
  await checkPage(page, "chat-parts");
});

slowTest("the list of threads says which one waits for an answer", async () => {
  const options = ["Tea", "Coffee"].map((label) => ({ label, description: label }));
  const questions = [{ question: "Which?", header: "Drink", multiSelect: false, options }];
  await web.tandem.define({ name: "curious", mode: "multi-threaded" });
  await using page = await web.open("/chat/curious");
  const id = await web.tandem.send("curious", `TOOL AskUserQuestion ${JSON.stringify({ questions })}`);
  await page.getByRole("navigation", { name: "Channels and threads" }).getByText("Waiting for you").waitFor();
  await web.tandem.api("POST", `/api/messages/${id}/cancel`);
});

test("cards answer approvals and questions, and tool calls and the timeline are there after a reload", async () => {
  await using page = await web.open("/chat/careful");
  const chat = chatOf(page);
  await chat.say('RUN touch made && echo "$((6 * 7))" # \u202e');
  const card = page.getByRole("group", { name: "careful asks to use Bash" });
  expect(await card.locator("pre").first().textContent()).toBe('touch made && echo "$((6 * 7))" # \\u{202e}');
  await checkPage(page, "chat-approval");
  await tabTo(page, chat.button("Allow once"), "Shift+Tab");
  await page.keyboard.press("Enter");
  await chat.reply("result: 42").waitFor();

  const options = ["Tea", "Coffee"].map((label) => ({ label, description: `A cup of ${label}` }));
  const questions = ["First?", "Second?"].map((question) => ({
    question,
    header: "Drink",
    multiSelect: false,
    options,
  }));
  await chat.say(`TOOL AskUserQuestion ${JSON.stringify({ questions })}`);
  await page.getByRole("group", { name: "First?" }).getByLabel("Coffee").check();
  await page.getByRole("group", { name: "Second?" }).getByLabel("own words").fill("Water");
  await checkPage(page, "chat-question");
  await chat.button("Answer").click();
  await chat.reply(/result:.*First\?.*Coffee.*Second\?.*Water/).waitFor();

  await page.reload();
  const reply = chat.reply("result: 42");
  await chat.log.getByText("You allowed careful’s use of Bash").waitFor();
  expect(await chat.log.textContent()).not.toContain("/allow");
  await reply.getByText("touch made").click();
  await reply.getByText("42", { exact: true }).waitFor();
  expect(await chat.sent("touch made").locator(".meta").textContent()).toMatch(/\d:\d\d.*Answered\$0\.\d+/);
  await reply.getByRole("button", { name: "Timeline" }).click();
  await page.getByRole("dialog").getByText("Allowed: Bash").waitFor();
  await checkPage(page, "chat-timeline");
});

slowTest("an edit's card shows its diff, a plan waits for its button, and a thread gets its own model", async () => {
  await using page = await web.open("/chat/careful");
  const chat = chatOf(page);
  const { workspace } = (await web.tandem.api("GET", "/api/agents")).agents.find(({ name }) => name === "careful");
  mkdirSync(join(workspace, "src"), { recursive: true });
  const old_string = "export function greet(name) {\n  return 'Hello, ' + name;\n}";
  writeFileSync(join(workspace, "src/greet.js"), old_string);
  const edit = { file_path: "src/greet.js", old_string, new_string: old_string.replace("Hello", "<b>Hi</b>") };
  await chat.say(`STEPS TOOL Read {"file_path":"src/greet.js"} | TOOL Edit ${JSON.stringify(edit)} | SAY Left it.`);
  const card = page.getByRole("group", { name: "careful asks to use Edit" });
  expect(await card.locator("ins").textContent()).toContain("<b>Hi</b>");
  await chat.button("Always allow Edit(./src/**)").waitFor();
  await card.getByLabel("what should it do instead").fill("No markup");
  await checkPage(page, "chat-approval-edit");
  await chat.button("Deny").click();
  await chat.reply("Left it.").waitFor();
  expect(web.tandem.model.calls.at(-1).json).toContain("and says: No markup");

  await chat.say("/plan SAY First this, then that.");
  await chat.button("Go ahead with the plan").waitFor();
  await checkPage(page, "chat-plan");
  await chat.button("Go ahead with the plan").click();
  await chat.reply("echo: Yes").waitFor();
  await chat.button("Stop planning").waitFor({ state: "detached" });

  await chat.button("Thread options").click();
  await page.getByLabel("Model").selectOption("haiku");
  await page
    .locator(".chat-header")
    .getByText(/haiku ·/)
    .waitFor();
  await checkPage(page, "chat-thread-model");
});

slowTest(
  "work that is handed on can be followed from the timeline, and its answer comes back as Markdown",
  async () => {
    await using page = await web.open("/chat/boss");
    const chat = chatOf(page);
    await chat.say('TOOL mcp__tandem__delegate {"agent":"assistant","text":"a **bold** task"}');
    await chat.sent("Back from assistant").locator("strong").getByText("bold").waitFor();
    await chat.sent("TOOL").getByRole("button", { name: "Timeline" }).click();
    await page.getByRole("dialog").getByText("Called delegate").waitFor();
    await page.getByRole("link", { name: "Handed on to assistant" }).click();
    await chat.log.locator("[aria-current]").getByText("From boss").waitFor();

    await page.goto(page.url().replace(/message=.*/, "message=deleted"));
    await page.getByText("That message is no longer here.").waitFor();
  },
);

test("messages that are written before the agent's mode is known share a thread, and the page follows them", async () => {
  await web.tandem.define({ name: "early", mode: "multi-threaded" });
  await using page = await web.open("/chat/early");
  const chat = chatOf(page);
  const [mode, sending] = [Promise.withResolvers(), Promise.withResolvers()];
  await page.route(/\/api\/agent-defs$/, (route) => mode.promise.then(() => route.continue()));
  await page.route(/\/send$/, (route) => sending.promise.then(() => route.continue()));
  await page.reload();
  await chat.channel("early").waitFor();
  for (const text of ["one", "two"]) {
    await chat.box.fill(text);
    await chat.box.press("Enter");
  }
  sending.resolve();
  await poll(() => web.tandem.replies("early")).toHaveLength(2);
  expect((await web.tandem.api("GET", "/api/threads?channel=early")).threads).toHaveLength(1);
  mode.resolve();
  await page.getByRole("heading", { level: 1, name: "one" }).waitFor();
});

test("threads are opened, kept apart, renamed, reset and deleted", async () => {
  await using page = await web.open("/chat/planner");
  const chat = chatOf(page);
  const heading = (name) => page.getByRole("heading", { level: 1, name }).waitFor();
  await chat.say("about the roof");
  await heading("about the roof");
  await page.getByRole("link", { name: "New thread" }).click();
  await heading("New thread");
  await chat.say("about the garden");
  await heading("about the garden");
  await chat.reply("echo: about the garden").waitFor();
  expect(await chat.log.textContent()).not.toContain("roof");

  await chat.button("Thread options").click();
  await page.getByLabel("Title").fill("Garden");
  await page.keyboard.press("Enter");
  await heading("Garden");
  await chat.button("Thread options").click();
  await chat.button("Start afresh").click();
  await chat.button("Begin a new session").click();
  await page.getByText("The next message starts afresh").waitFor();
  await checkPage(page, "chat-threads");
  await page.keyboard.press("Escape");
  await chat.log.getByText("Started afresh").waitFor();
  await chat.say("HISTORY");
  await chat.reply("history: []").waitFor();

  await chat.button("Thread options").click();
  await chat.button("Delete thread").click();
  await chat.button("Delete for good").click();
  await page.getByRole("link", { name: /^Garden/ }).waitFor({ state: "detached" });
  await chat.sent("garden").waitFor({ state: "detached" });
  await page.setViewportSize({ width: 390, height: 844 });
  await chat.button("Channels and threads").click();
  await page.getByRole("link", { name: "about the roof" }).click();
  await heading("about the roof");
  expect((await web.tandem.api("GET", "/api/threads?channel=planner")).threads).toHaveLength(1);

  await web.tandem.api("DELETE", "/api/agents/planner");
  await page.reload();
  await page.getByText("This channel has been removed").waitFor();
  await chat.reply("echo: about the roof").waitFor();
});
