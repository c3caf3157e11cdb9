import { afterAll, beforeAll, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { keysOf } from "../support/keys.ts";
import { FIRST_COMMIT, ownersFolder, threadOf } from "../support/owners-git.ts";
import { addMember } from "../support/people.ts";
import { poll } from "../support/poll.ts";
import { slowTest } from "../support/slow-test.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeAll(async () => {
  web = await startWeb();
});
afterAll(() => web[Symbol.asyncDispose]());

const threadWith = (name) => threadOf(web, { name, ask: (message) => web.tandem.ask(name, message) }, "Task");
const button = (within, name) => within.getByRole("button", { name, exact: true });
const headings = (page) => page.getByRole("heading", { level: 2 }).allTextContents();

test("every kind of change shows as text, and comments by keyboard outlast a reload and a later turn", async () => {
  using owner = ownersFolder();
  await owner.sh("seq 9 >old; echo : >run; echo one >file; echo bye >gone");
  await using page = await web.open("/agents/new");
  const keys = keysOf(page);
  await page.getByRole("radio", { name: /Coder/ }).check();
  await page.getByLabel("Working folder").fill(owner.project);
  await button(page, "Create agent").click();
  await page.getByRole("alert").getByText("is not the top of a git repository").waitFor();
  await button(page, "Work in the folder itself").click();
  await button(page, "Create agent").click();
  await page.getByText("What it can reach.").waitFor();

  const thread = threadWith("coder");
  await thread.run(`mv old new; chmod +x run; rm gone; ln -s file link; printf '\\0' >binary; seq 3500 >long
    printf '<img src=x>\\342\\200\\256\\n%0300d' 0 >file; echo hi >$'<b>\\342\\200\\256\\nx'`);
  await web.tandem.ask("coder", { text: "No tools", subject: "Task" });
  const asked = [];
  page.on(
    "request",
    (request) => /\/api\/.*\/changes/.test(request.url()) && asked.push(new URL(request.url()).search),
  );
  await page.goto(`${web.tandem.url}/app/chat/coder?thread=${await thread.id()}`);
  await page.getByRole("link", { name: "Changed 8 files" }).waitFor();
  expect(asked).toEqual([expect.stringMatching(/^\?message=/)]);
  await checkPage(page, "changes-in-chat", { expected: /400/ });
  await page.getByRole("link", { name: "Changed 8 files" }).click();
  await page.getByRole("heading", { name: "Changes of one turn" }).waitFor();
  await page.getByRole("link", { name: "All of this thread’s changes" }).click();
  await page.getByText("Changed in place").waitFor();
  expect((await headings(page)).map((text) => text.replace(/\s+/g, " ").trim())).toEqual([
    "<b>\\u{202e}\\u{a}x Added +1 −0",
    "binary Added Binary",
    "file Modified +2 −1",
    "gone Deleted +0 −1",
    "link Added Link +1 −0",
    "long Added +3500 −0",
    "new Renamed from old",
    "run Modified Executable Was a plain file",
  ]);
  expect(await page.locator("ins").nth(1).textContent()).toBe("<img src=x>\\u{202e}");
  expect(await button(page, "Apply").count()).toBe(0);

  await keys.press(button(page, "Removed line 1: one"), "ArrowDown");
  await page.keyboard.press("Enter");
  await page.keyboard.insertText("No HTML");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Home");
  await page.keyboard.press("Enter");
  await page.keyboard.insertText("Keep this");
  await checkPage(page, "changes", { expected: /400/ });
  await keys.press(page.getByRole("button", { name: /^long Added/ }));
  await button(page, "Added line 1000: 1000").click();
  await page.keyboard.insertText("Enough");
  expect(asked.at(-1)).toBe("?path=long");
  await page.getByText("Show more of the other 2,500 lines").waitFor();

  await thread.run("sed -i '1i top' file; rm long");
  await page.reload();
  const moved = page.locator(".numbered[data-number='2'] + .comment textarea");
  expect(await moved.inputValue()).toBe("No HTML");
  await keys.button("Send 3 comments");
  await keys.confirm("Send");
  expect(await chatOf(page).sent("My comments").locator(".bubble").textContent()).toBe(
    "My comments on your changes:\n\nfile, line 1:\n> <img src=x>\\u{202e}\nNo HTML\n\nfile, removed line 1:\n> one\nKeep this\n\nlong, line 1000:\n> 1000\nEnough",
  );

  await web.tandem.idle();
  await owner.sh("echo mine >file");
  await page.goBack();
  await page.getByText("Choose a line to comment.").waitFor();
  await button(page, "Discard").click();
  await button(page.getByRole("dialog"), "Discard").click();
  await page
    .getByRole("status")
    .filter({ hasText: /Not taken back:\s*file / })
    .waitFor();
  expect(await owner.sh("ls | xargs; cat file")).toBe("file gone old run\nmine");
});

slowTest("each refusal to apply or to delete offers a way on", async () => {
  using owner = ownersFolder();
  await owner.sh(`mkdir hooks; echo : >hooks/pre-commit; ${FIRST_COMMIT}; git config core.hooksPath hooks`);
  const definition = `---\nname: copier\nmode: multi-threaded\nworkspace: ${owner.project}\ncheckout: per-thread\nsetup: npm ci\n---\nWork.`;
  expect(await web.tandem.cli(["agent", "add", "-"], definition)).toMatchObject({ code: 0, stderr: "" });
  const { noteId } = (await web.tandem.api("GET", "/api/agent-defs")).defs.find(({ name }) => name === "copier");
  await using page = await web.open(`/agents/${noteId}`);
  await page.getByText(/a copy of .* in which the setup command runs first/).waitFor();
  await page.getByText("Files", { exact: true }).click();
  await page.getByLabel("Setup command").fill("echo made >made");
  await button(page, "Save changes").click();
  await page.getByText("Saved.").waitFor();

  const thread = threadWith("copier");
  expect(await thread.run("echo agent >file; cat made")).toBe("made");
  await page.goto(`${web.tandem.url}/app/chat/copier?thread=${await thread.id()}`);
  const dialog = page.getByRole("dialog").last();
  async function apply() {
    await button(page, "Apply").first().click();
    await button(dialog, "Apply").click();
  }
  async function tryToDelete() {
    await button(page, "Thread options").click();
    await button(dialog, "Delete thread").click();
    await button(dialog, "Delete for good").click();
    await page.getByText(/This thread has changes to \d files? that have not been applied/).waitFor();
  }

  await tryToDelete();
  await page.getByRole("link", { name: "Review its changes" }).click();
  await owner.sh("echo owner >file");
  await apply();
  await dialog.getByText("Commit or stash your own edits").waitFor();
  expect(await button(dialog, "Ask the agent to resolve them").count()).toBe(0);
  await owner.sh("git commit -qam Owner");
  await button(dialog, "Apply").click();
  await dialog.getByText("You and this thread have both changed").waitFor();
  await checkPage(page, "changes-conflict", { expected: /409/ });
  await button(dialog, "Ask the agent to resolve them").click();
  await chatOf(page)
    .reply(/merge main into your branch.*file/s)
    .waitFor();

  await page.goBack();
  await button(page, "Added line 1: agent").waitFor();
  await thread.run("git add .; git commit -qm Agent; git merge -q -X ours main; echo 'echo hi' >hooks/pre-commit");
  await apply();
  await dialog.getByText("no longer those that you reviewed").waitFor();
  await button(dialog, "Look again").click();
  await button(page, "Added line 1: echo hi").waitFor();
  await apply();
  await dialog.getByText("hooks/pre-commit").waitFor();
  await button(dialog, "Apply anyway").click();
  await page.getByText("Applied the changes to 3 files").waitFor();
  expect(await page.evaluate(() => document.activeElement.textContent)).toContain("Applied the changes");
  expect(await owner.sh("cat file hooks/pre-commit")).toBe("agent\necho hi");

  await thread.run("echo more >more");
  await page.getByRole("link", { name: "Back to the chat" }).click();
  await tryToDelete();
  await button(dialog, "Delete anyway").click();
  await poll(async () => (await web.tandem.api("GET", "/api/threads?channel=copier")).threads).toEqual([]);
});

slowTest("a member reviews and undoes their own thread, but is not offered Apply or Push", async () => {
  using owner = ownersFolder();
  await owner.sh(FIRST_COMMIT);
  const { tandem } = web;
  await tandem.define({ name: "lent", workspace: owner.project, checkout: "per-thread" });
  const ada = await addMember(tandem, "Ada", { agents: ["lent"] });
  await ada.ask("lent", "RUN seq 150 | xargs touch");
  await using page = await web.open("/", { signedIn: false });
  await page.goto((await tandem.api("POST", `/api/people/${ada.id}/invitations`, {})).url);
  await page.goto(`${tandem.url}/app/chat/lent`);
  await page.getByRole("link", { name: "Changes", exact: true }).click();
  await page.getByText("Show more of the other 50 files").waitFor();
  expect(await page.getByRole("button", { name: /^(Apply|Push)$/ }).count()).toBe(0);
  await button(page, "Undo last turn").click();
  await button(page.getByRole("dialog"), "Undo").click();
  await page.getByText("and 130 more").waitFor();
  await page.getByText("Nothing to apply").waitFor();
  expect(page.errors).toEqual([]);
});
