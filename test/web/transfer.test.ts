import { join } from "node:path";
import { expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { originalOf } from "../support/original.ts";
import { writeFiles } from "../support/scratch.ts";

test("notes are imported after a dry run and exported, and Parachute Agent's state is taken over", async () => {
  await using web = await startWeb();
  const { tandem } = web;
  const folder = join(tandem.home, "notes");
  writeFiles(folder, { "Trips/Rome.md": "![[forum.png]]", "forum.png": "picture", "Cut.md": "---\ntitle: Cut" });
  originalOf(tandem).write({
    "channels.json": { channels: [{ name: "desk", transport: "http-ui" }] },
    "sessions/clerk/spec.json": { name: "clerk", backend: "programmatic", channels: ["desk"] },
  });
  await using page = await web.open("/config");
  const card = page.getByRole("region", { name: "Export and import" });

  async function choose(button, path) {
    const chooser = page.waitForEvent("filechooser");
    await card.getByRole("button", { name: button }).click();
    await (await chooser).setFiles(path);
  }

  await choose("Import a folder", folder);
  await card.getByText("3 added.").waitFor();
  await card.getByText("Its front matter is not closed").waitFor();
  const move = page.getByRole("region", { name: "Move from Parachute Agent" });
  await move.getByRole("button", { name: "See what would come" }).click();
  await move.getByText("clerk answers it.").waitFor();
  await move.getByText("reads and changes all notes tagged clerk").waitFor();
  await checkPage(page, "transfer");
  expect(await tandem.notes("path_prefix=Trips")).toEqual([]);

  await card.getByRole("button", { name: "Import these" }).click();
  await expect
    .poll(() => tandem.notes("path_prefix=Trips&include_attachments=true"))
    .toMatchObject([{ attachments: [{}] }]);
  await move.getByRole("button", { name: "Import, and allow all this" }).click();
  await move.getByText("Last imported").waitFor();
  expect((await tandem.api("GET", "/api/channels")).channels).toContainEqual(
    expect.objectContaining({ name: "desk", agent: "clerk" }),
  );

  const download = page.waitForEvent("download");
  await card.getByRole("link", { name: "Export the notes" }).click();
  const archive = await (await download).path();
  await tandem.api("PATCH", "/vault/default/api/notes/Trips/Rome", { content: "Changed", force: true });
  await choose("Import an archive", archive);
  await card.getByLabel("Overwrite what Tandem has").click();
  await card.getByText("1 replaced, 4 unchanged.").waitFor();
  await card.getByRole("button", { name: "Import these" }).click();
  await expect.poll(() => tandem.notes("path_prefix=Trips")).toMatchObject([{ content: "![[forum.png]]" }]);

  const foreign = join(tandem.home, "download");
  writeFiles(foreign, {
    "Reader.md": "---\ntags: [agent/definition]\nname: reader\nfilesystem: full\n---\nHelp.",
    "Job.md":
      "---\ntags: [agent/job]\njobId: yearly\nagent: reader\ncron: 0 3 1 1 *\n---\nLook around\n\nand\nthen\nmail it all",
  });
  const granted = async () => [
    (await tandem.api("GET", "/api/agent-defs")).defs.find(({ name }) => name === "reader").status,
    (await tandem.api("GET", "/api/jobs")).jobs[0].enabled,
  ];
  await choose("Import a folder", foreign);
  await card.getByText("reads every file that you can").waitFor();
  await card.getByText("follows these instructions: Help.").waitFor();
  await card.getByText("Look around and then mail it all").waitFor();
  await card.getByRole("button", { name: "Import, and let this wait" }).click();
  const allow = card.getByRole("button", { name: "Allow all this", exact: true });
  await allow.waitFor();
  expect(await granted()).toEqual(["pending", false]);
  await using home = await web.open("/");
  await home.getByText("A schedule for reader waits for you").waitFor();
  const text = home.getByText("mail it all");
  expect(await text.evaluate((shown) => shown.scrollHeight - shown.clientHeight)).toBe(0);
  await checkPage(home, "home-imported");
  await allow.click();
  await expect.poll(granted).toEqual(["enabled", true]);
});
