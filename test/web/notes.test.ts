import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { keysOf } from "../support/keys.ts";
import { addMember } from "../support/people.ts";
import { startRemoteVault } from "../support/remote-vault/server.ts";
import { scratchFolder } from "../support/scratch.ts";
import { slowTest } from "../support/slow-test.ts";
import { attachUpload } from "../support/upload.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeEach(async () => {
  web ??= await startWeb();
});
afterAll(() => web?.[Symbol.asyncDispose]());

const NOTES = "/vault/default/api/notes";
const SVG = `<svg xmlns="http://www.w3.org/2000/svg" width="600" height="90"><rect width="600" height="90" fill="tan"/>
<script>localStorage.setItem("ran", "yes")</script></svg>`;

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const follow = (page, name) => page.getByRole("main").getByRole("link", { name, exact: true }).click();
const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();

test("a note is written, found, read and deleted by keyboard, apart from Tandem's own", async () => {
  const { tandem } = web;
  await tandem.api("POST", NOTES, { content: "The roofer said hello", path: "Chatter", tags: ["agent/message"] });
  await using page = await web.open("/notes");
  const keys = keysOf(page);
  await keys.press(page.getByRole("link", { name: "New note" }));
  await keys.type("Text", "## Plan\n\n- [ ] Call the **roofer**. <img src=x onerror=alert(1)>");
  await keys.type("Path", "Projects/Roof");
  await keys.type("Tags", "#home #urgent, to do");
  await keys.button("Save");
  await page.getByRole("heading", { name: "Plan" }).waitFor();
  const note = await tandem.api("GET", `${NOTES}/Projects/Roof`);
  expect(note.tags).toEqual(["home", "urgent", "to do"]);

  const body = new FormData();
  body.set("file", new File(["<h1>Quote</h1>"], "quote é.html"));
  const headers = { authorization: `Bearer ${tandem.token}` };
  const upload = await fetch(`${tandem.url}/vault/default/api/storage/upload`, { method: "POST", headers, body });
  await tandem.api("POST", `${NOTES}/${note.id}/attachments`, await upload.json());

  await keys.press(page.getByRole("link", { name: "All notes" }));
  await keys.type("Search", "who is the roofe");
  const titles = () => page.getByRole("main").getByRole("listitem").getByRole("link").allTextContents();
  await expect.poll(titles).toEqual(["Roof"]);
  await page.locator(".passage mark", { hasText: "roofer" }).waitFor();
  await keys.press(page.getByLabel("Include messages and threads"), "Space");
  await expect.poll(async () => (await titles()).sort()).toEqual(["Chatter", "Roof"]);
  await checkPage(page, "notes");

  await keys.press(page.getByRole("link", { name: "Roof" }));
  const downloading = page.waitForEvent("download");
  await keys.press(page.getByRole("link", { name: "quote é.html" }));
  expect((await downloading).url()).toContain("/storage/");
  await page.getByText("<img src=x onerror=alert(1)>").waitFor();
  await checkPage(page, "note");
  await keys.button("Delete");
  await expect.poll(titles).toEqual(["Chatter"]);
  await keys.button("Undo");
  await page.getByRole("link", { name: "quote é.html" }).waitFor();
});

test("no text is lost to a reload, to a second tab, to someone else's edit, or to a deletion", async () => {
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
  const second = await page.context().newPage();
  await second.goto(page.url());
  await press(second, "Edit");
  await second.getByLabel("Text").fill("from the second tab");
  await press(second, "Cancel");
  await press(second, "Discard");
  await press(second, "Go on with it here");
  await second.getByLabel("Text").fill("mine, and more");
  await page.getByText("There is an unsaved draft from another tab.").waitFor();
  await second.close();
  await change({ content: "theirs", tags: ["kept"] });
  await page.reload();
  await click("Save");
  expect(await page.getByLabel("Their version").inputValue()).toBe("theirs");
  await checkPage(page, "note-conflict");
  await click("Add theirs below mine");
  await click("Save");
  await page.getByRole("article").waitFor();
  expect(await tandem.api("GET", `${NOTES}/${id}`)).toMatchObject({ content: "mine\n\n---\n\ntheirs", tags: ["kept"] });
  await click("Go on with it here");
  expect(await page.getByLabel("Text").inputValue()).toBe("mine, and more");
  await click("Cancel");
  await click("Discard");

  await write("last words");
  await tandem.api("DELETE", `${NOTES}/${id}`);
  await click("Save");
  await click("Save as a new note");
  await page.getByRole("article").getByText("last words").waitFor();
  expect(await tandem.api("GET", `${NOTES}/Moved`)).toMatchObject({ content: "last words", tags: ["kept"] });
});

slowTest("links, images and properties work, and a rename and its history keep them whole", async () => {
  const { tandem } = web;
  const metadata = { isbn: "0441172717", year: 1965, see: ["[[Garden]]", "a film"] };
  const content = `See [[garden#Beds|the beds]], [the shed](../Out/Tool%20shed.md) and [[Pond]], not \`[[Code]]\`.\n`;
  const notes = [
    { path: "Out/Garden", content: `${"Grass.\n\n".repeat(60)}## Beds` },
    { path: "Out/Tool shed" },
    { path: "In/House", content, metadata },
  ];
  await tandem.api("POST", NOTES, { notes });
  await using page = await web.open("/notes");
  await follow(page, "House");
  await press(page, "Edit");
  await page.getByLabel("Value of year").fill("1966");
  await page
    .locator("[type=file]")
    .setInputFiles({ name: "plan.svg", mimeType: "image/svg+xml", buffer: Buffer.from(SVG) });
  await expect.poll(() => page.getByLabel("Text").inputValue()).toContain("![[plan.svg]]");
  await page.evaluate((svg) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([svg], "plan.svg"));
    window.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
  }, SVG);
  await expect.poll(() => page.getByLabel("Text").inputValue()).toContain("![[plan 2.svg]]");
  if (process.env.WEB_SHOTS) await checkPage(page, "note-editor");
  const patch = page.waitForRequest((request) => request.method() === "PATCH");
  await press(page, "Save");
  expect((await patch).postDataJSON().metadata).toEqual({ year: 1966 });
  const image = page.getByRole("article").getByRole("img", { name: "plan.svg" });
  await expect.poll(() => image.evaluate((element) => element.naturalWidth)).toBe(600);
  expect(await page.evaluate(() => localStorage.getItem("ran"))).toBe(null);
  await press(page, "Remove plan 2.svg");
  await press(page, "Remove");
  await page.getByText("plan 2.svg (missing)").waitFor();
  await checkPage(page, "note-links");

  await follow(page, "Pond (missing)");
  await press(page, "Save");
  await heading(page, "Linked from");
  await follow(page, "House");
  await follow(page, "the shed");
  await heading(page, "Tool shed");
  await page.goBack();
  await follow(page, "the beds");
  const beds = page.getByRole("heading", { name: "Beds" });
  await expect.poll(async () => (await beds.boundingBox()).y).toBeLessThan(800);
  await press(page, "Edit");
  await page.getByLabel("Path").fill("Out/Yard");
  await press(page, "Save");
  await page.getByText("Updated 2 links in 1 note.").waitFor();

  await follow(page, "House");
  await follow(page, "History");
  await page.locator("ins mark", { hasText: "Yard" }).first().waitFor();
  await checkPage(page, "note-history");
  await press(page, "Restore version 1");
  await page.getByRole("article").getByText("1965").waitFor();
});

test("a turn's notes are put back from the chat, and the trash restores and purges", async () => {
  const { tandem } = web;
  const notes = [{ path: "Tea" }, { path: "Cake" }];
  await using page = await web.open("/chat/assistant");
  await chatOf(page).say(`TOOL mcp__tandem__create-note ${JSON.stringify({ notes })}`);
  await page.getByText("Changed 2 notes").click();
  const [{ id }] = await tandem.api("GET", `${NOTES}?search=Cake&exclude_tag=agent/message,agent/thread`);
  await tandem.api("PATCH", `${NOTES}/${id}`, { content: "With lemon", tags: ["baking"], force: true });
  await press(page, "Put them all back");
  await page.getByText(/Left .*Cake: It has been edited since\./).waitFor();
  if (process.env.WEB_SHOTS) await checkPage(page, "turn-notes");
  await page.getByRole("link", { name: /Cake$/ }).click();
  await follow(page, "History");
  await press(page, "Open the turn");
  await page.locator("article[aria-current]").waitFor();

  await tandem.api("DELETE", "/vault/default/api/tags/baking");
  const path = await attachUpload(tandem, id, "recipe.txt");
  await tandem.api("DELETE", `${NOTES}/${id}/attachments?path=${path}`);
  await page.goto(`${tandem.url}/app/notes?trash=yes`);
  await page.getByText("#baking, on 1 note").waitFor();
  await checkPage(page, "trash");
  await press(page, "Restore the tag baking");
  await expect.poll(async () => (await tandem.api("GET", `${NOTES}/${id}`)).tags).toEqual(["baking"]);
  await press(page, "Restore the file recipe.txt");
  await expect.poll(() => tandem.api("GET", `${NOTES}/${id}/attachments`)).toMatchObject([{ path }]);
  await press(page, "Purge Tea");
  await press(page, "Purge");
  await page.getByText(/Tea$/).waitFor({ state: "detached" });
});

test("a member can pick the vaults that hold something for them, and is offered only what they may do", async () => {
  const { tandem } = web;
  await using remote = await startRemoteVault();
  await tandem.api("POST", "/api/agent-vaults", { vault: "notes", url: remote.url, token: "write-token" });
  const ada = await addMember(tandem, "Ada", { sharedTags: [{ tag: "family", access: "write" }] });
  remote.store.create({ path: "Salary", content: "Of the [[Holiday]]" });
  expect((await ada.api("GET", "/api/me/vaults")).vaults).toMatchObject([{ vault: "default" }]);
  remote.store.create({ path: "Holiday", content: "A ferry, paid from [[Salary]]", tags: ["family"] });
  await tandem.api("POST", NOTES, { content: "Milk", tags: ["family"] });

  await using page = await web.open("/", { signedIn: false });
  await page.goto((await tandem.api("POST", "/api/people/Ada/invitations")).url);
  await page.goto(`${tandem.url}/app/notes`);
  const actions = () => page.getByRole("main").locator("header .button").allInnerTexts();
  await follow(page, "Milk");
  await expect.poll(actions).toEqual(["Edit", "History"]);
  await follow(page, "All notes");
  await page.getByLabel("Vault").selectOption("notes");
  await page.getByLabel("Search").fill("ferry");
  await page.locator("mark", { hasText: "ferry" }).waitFor();
  if (process.env.WEB_SHOTS) await checkPage(page, "member-notes");
  await follow(page, "Holiday");
  await page.locator("span.missing", { hasText: "Salary" }).waitFor();
  expect(await actions()).toEqual(["History"]);
  expect(await page.getByText("Linked from").count()).toBe(0);
  expect(page.errors.filter((error) => !/status of 401/.test(error))).toEqual([]);
});

test("a folder is added in Config, and a rename there rewrites the links in its files", async () => {
  using folder = scratchFolder();
  const files = {
    "Trip.md": "Take the [[Map]].\n",
    "Map.md": "Mixed\r\nends\n\r\n![[map.svg]]\n",
    "map.svg": SVG,
    "Old.md": Buffer.of(0xe9),
  };
  for (const [name, bytes] of Object.entries(files)) writeFileSync(join(folder.path, name), bytes);
  await using page = await web.open("/config");
  await press(page, "Add a folder");
  await page.getByRole("dialog").getByLabel("Name").fill("desk");
  await page.getByLabel("Folder", { exact: true }).fill(folder.path);
  expect(await page.getByLabel("Run the agents that it defines").isChecked()).toBe(true);
  await press(page, "Save");
  await page.getByText("List the unread files").click();
  await page.getByText("Old.md", { exact: true }).waitFor();
  if (process.env.WEB_SHOTS) await checkPage(page, "folder");
  await follow(page, "2 notes");
  await page.getByRole("link", { name: "Trip" }).waitFor();
  writeFileSync(join(folder.path, "Fresh.md"), "See [[Map]]");
  await follow(page, "Fresh");
  await page.getByRole("article").waitFor();
  writeFileSync(join(folder.path, "Fresh.md"), "See [[Map.md|the map]]");
  await follow(page, "the map");
  await expect.poll(() => page.getByRole("img", { name: "map.svg" }).evaluate((image) => image.naturalWidth)).toBe(600);
  await press(page, "Edit");
  await page.getByLabel("Text").fill("Mixed\nends\nnew\n\n![[map.svg]]\n");
  await page.getByLabel("Path").fill("Old");
  await press(page, "Save");
  await page.getByText("Old.md cannot be read").waitFor();
  await page.getByLabel("Path").fill("Atlas");
  await page.evaluate((svg) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([svg], "key.svg"));
    window.dispatchEvent(new DragEvent("drop", { dataTransfer }));
  }, SVG);
  await expect.poll(() => page.getByLabel("Text").inputValue()).toContain("![[attachments/key.svg]]");
  await press(page, "Save");
  await page.getByRole("img", { name: "key.svg" }).waitFor();
  expect(readFileSync(join(folder.path, "Trip.md"), "utf8")).toBe("Take the [[Atlas]].\n");
  expect(readFileSync(join(folder.path, "Atlas.md"), "utf8")).toContain("Mixed\r\nends\nnew\n\r\n![[map.svg]]\n");
});
