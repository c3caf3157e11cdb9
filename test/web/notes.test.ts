import { afterAll, beforeEach, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { keysOf } from "../support/keys.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeEach(async () => {
  web ??= await startWeb();
});
afterAll(() => web?.[Symbol.asyncDispose]());

const NOTES = "/vault/default/api/notes";

test("a note is written, found, read and deleted by keyboard, apart from Tandem's own", async () => {
  const { tandem } = web;
  await tandem.api("POST", NOTES, { content: "The roofer said hello", path: "Chatter", tags: ["agent/message"] });
  await using page = await web.open("/notes");
  const keys = keysOf(page);
  await keys.press(page.getByRole("link", { name: "New note" }));
  await keys.type("Text", "## Plan\n\n- [ ] Call the **roofer**. <img src=x onerror=alert(1)>");
  await keys.type("Path", "Projects/Roof");
  await keys.type("Tags", "#home, to do");
  await keys.button("Save");
  await page.getByRole("heading", { name: "Plan" }).waitFor();
  const note = await tandem.api("GET", `${NOTES}/Projects/Roof`);
  expect(note.tags).toEqual(["home", "to do"]);

  const body = new FormData();
  body.set("file", new File(["<h1>Quote</h1>"], "quote é.html"));
  const headers = { authorization: `Bearer ${tandem.token}` };
  const upload = await fetch(`${tandem.url}/vault/default/api/storage/upload`, { method: "POST", headers, body });
  await tandem.api("POST", `${NOTES}/${note.id}/attachments`, await upload.json());

  await keys.press(page.getByRole("link", { name: "All notes" }));
  await keys.type("Search", "roofer");
  const titles = () => page.getByRole("main").getByRole("listitem").getByRole("link").allTextContents();
  await expect.poll(titles).toEqual(["Roof"]);
  await page.getByText("Plan Call the roofer.").waitFor();
  await keys.press(page.getByLabel("Include messages and threads"), "Space");
  await expect.poll(titles).toEqual(["Roof", "Chatter"]);
  await checkPage(page, "notes");

  await keys.press(page.getByRole("link", { name: "Roof" }));
  const downloading = page.waitForEvent("download");
  await keys.press(page.getByRole("link", { name: "quote é.html" }));
  expect((await downloading).url()).toContain("/storage/");
  await page.getByText("<img src=x onerror=alert(1)>").waitFor();
  await checkPage(page, "note");
  await keys.button("Delete");
  await keys.confirm("Delete");
  await expect.poll(titles).toEqual(["Chatter"]);
});

test("no text is lost to a reload, to someone else's edit, or to a deletion", async () => {
  const { tandem } = web;
  const { id } = await tandem.api("POST", NOTES, { content: "first", path: "Shared" });
  const change = (patch) => tandem.api("PATCH", `${NOTES}/${id}`, { ...patch, force: true });
  await using page = await web.open(`/notes/${id}`);
  const click = (name) => page.getByRole("button", { name, exact: true }).click();
  async function write(text) {
    await click("Edit");
    await page.getByLabel("Text").fill(text);
  }

  await write("mine");
  await page.getByLabel("Path").fill("Moved");
  await change({ content: "theirs", tags: ["kept"] });
  await page.reload();
  await click("Save");
  expect(await page.getByLabel("Their version").inputValue()).toBe("theirs");
  await checkPage(page, "note-conflict");
  await click("Add theirs below mine");
  await click("Save");
  await page.getByRole("article").waitFor();
  expect(await tandem.api("GET", `${NOTES}/${id}`)).toMatchObject({ content: "mine\n\n---\n\ntheirs", tags: ["kept"] });

  await write("last words");
  await tandem.api("DELETE", `${NOTES}/${id}`);
  await click("Save");
  await click("Save as a new note");
  await page.getByRole("article").getByText("last words").waitFor();
  expect(await tandem.api("GET", `${NOTES}/Moved`)).toMatchObject({ content: "last words", tags: ["kept"] });
});
