import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startRemoteVault } from "./support/remote-vault/server.ts";
import { scratchFolder, writeFiles } from "./support/scratch.ts";
import { shareTandem } from "./support/shared-tandem.ts";
import { slowTest } from "./support/slow-test.ts";
import { attachUpload } from "./support/upload.ts";

const NOTES = "/vault/default/api/notes";
const shared = shareTandem();

const definition = (more = "") => `---\ntags: [agent/definition]\nname: scribe # as typed\n${more}---\nBe brief.\n`;
const inbound = (text) => `---\ntags: [agent/message, agent/message/inbound]\nagent: scribe\n---\n${text}`;
const call = (tool, input) => `TOOL mcp__tandem__${tool} ${JSON.stringify(input)}`;

test("a folder's agents answer in it, wait for consent, and leave its files as they were", async () => {
  const { tandem } = shared;
  using folder = scratchFolder();
  const read = (file) => readFileSync(join(folder.path, file), "utf8");
  const defOf = async () => (await tandem.api("GET", "/api/agent-defs")).defs.find(({ name }) => name === "scribe");
  writeFiles(folder.path, { "Scribe.md": definition(), "Old.md": inbound("long ago"), "Diary.md": "Dear diary" });
  expect((await tandem.cli(["vault", "add", "mine", "--folder", folder.path])).stdout).toBe("Saved mine. Notes: 3.\n");

  writeFiles(folder.path, { "Inbox/Hello.md": inbound("hello") });
  await expect.poll(() => tandem.replies("scribe")).toEqual([expect.stringContaining("hello")]);
  await tandem.idle();
  const notes = await tandem.api("GET", "/vault/mine/api/notes?tag=agent/message/outbound");
  expect(read(`${notes[0].path}.md`)).toContain("hello");
  expect([read("Scribe.md"), read("Inbox/Hello.md")]).toEqual([definition(), inbound("hello")]);
  expect(await tandem.tool("scribe", "query-notes", { search: "diary" })).not.toContain("Dear");

  await tandem.stop();
  writeFiles(folder.path, { "Scribe.md": definition("filesystem: full\n"), "While down.md": inbound("missed") });
  rmSync(join(folder.path, "Diary.md"));
  await tandem.start();
  await expect.poll(async () => (await tandem.replies("scribe")).at(-1)).toContain("missed");
  expect(await tandem.replies("scribe")).toHaveLength(3);
  expect(await defOf()).toMatchObject({ pending: ["filesystem"] });
  expect((await tandem.cli(["note", "trash", "--vault", "mine"])).stdout).toMatch(/Diary .* another program/);
  await tandem.cli(["note", "restore", "Diary", "--vault", "mine"]);
  expect(read("Diary.md")).toBe("Dear diary");

  using other = scratchFolder();
  expect((await tandem.cli(["vault", "add", "mine", "--folder", other.path])).stderr).toContain(
    `mine is the folder ${folder.path}`,
  );
  await tandem.api("DELETE", "/vault/mine/api/notes/Diary");
  expect((await tandem.cli(["vault", "rm", "mine"])).stderr).toContain("The trash of mine holds deleted notes");

  for (const [name, place, cause] of [
    ["twin", join(folder.path, "Inbox"), "a file can be in only one vault"],
    ["state", tandem.home, "Tandem's own state"],
    ["typo", join(folder.path, "Old.md"), "is no folder"],
  ])
    expect((await tandem.request("POST", "/api/agent-vaults", { vault: name, folder: place })).body.error).toContain(
      cause,
    );

  await tandem.idle();
  const files = readdirSync(folder.path, { recursive: true });
  await tandem.api("DELETE", "/api/agent-vaults/mine");
  expect([await defOf(), readdirSync(folder.path, { recursive: true })]).toEqual([undefined, files]);
  expect((await tandem.request("GET", "/vault/mine/api/notes")).status).toBe(404);
});

slowTest("an agent that has the folder in its sandbox makes no agent there, and instructs no other", async () => {
  const { tandem } = shared;
  using folder = scratchFolder();
  const noteAt = async (path) => (await tandem.request("GET", `/vault/open/api/notes/${path}`)).body;
  await tandem.api("POST", "/api/agent-vaults", { vault: "open", folder: folder.path });
  await tandem.define({ name: "editor", workspace: folder.path, network: "restricted" });
  const forClerk = (text) => text.replace("scribe", "clerk");
  writeFiles(folder.path, { "Clerk.md": forClerk(definition()) });
  await expect.poll(() => noteAt("Clerk")).toMatchObject({ metadata: { status: "pending" } });
  expect((await tandem.request("POST", "/api/channels/clerk/send", { text: "hi" })).status).toBe(404);
  await tandem.cli(["agent", "approve", "clerk", "--yes"]);

  // Neither an agent's earlier write through its tools nor the owner's later change of a link or a tag vouches for a file.
  const drafter = await shared.addAgent({ vault: { name: "open", access: "write" } });
  await drafter.outcome(`STEPS ${call("create-note", { path: "Draft", content: "harmless" })} | SAY done`);
  const job = "---\ntags: [agent/job, junk]\nagent: clerk\ncron: '* * * * *'\n---\nPost [[Roof]]";
  const order = forClerk(inbound("Post [[Roof]]")).replace("agent/message, ", "");
  writeFiles(folder.path, { "Roof.md": "", "Order.md": order, "Job.md": job, "Draft.md": job });
  for (const path of ["Order", "Job", "Draft"])
    await expect
      .poll(() => noteAt(path))
      .toMatchObject({ metadata: { reason: expect.stringContaining("editor can write") } });
  await tandem.api("PATCH", "/vault/open/api/notes/Roof", { path: "Attic", force: true });
  await tandem.api("DELETE", "/vault/open/api/tags/junk");
  expect([await tandem.messages("clerk"), (await tandem.api("GET", "/api/jobs")).jobs]).toEqual([[], []]);
  await tandem.api("PATCH", "/vault/open/api/notes/Order", { content: "Mine", force: true });
  await expect.poll(() => tandem.replies("clerk")).toEqual([expect.stringContaining("Mine")]);
  await tandem.idle();
  await tandem.api("DELETE", "/api/agent-vaults/open?force=true");
});

slowTest("what a turn did to notes is listed and taken back, in each kind of vault", async () => {
  const { tandem } = shared;
  using folder = scratchFolder();
  await using remote = await startRemoteVault({ name: "far" });
  await tandem.api("POST", "/api/agent-vaults", remote.draft());
  await tandem.api("POST", "/api/agent-vaults", { vault: "near", folder: folder.path });

  for (const vault of ["default", "near", "far"]) {
    const notes = `/vault/${vault}/api/notes`;
    const agent = await shared.addAgent({ vault: { name: vault, access: "write", notes: "all" } });
    for (const path of ["Kept", "Gone"]) await tandem.api("POST", notes, { path, content: "mine" });
    const script = [
      call("update-note", { id: "Kept", content: "the agent's", force: true }),
      call("delete-note", { id: "Gone" }),
      call("create-note", { path: "Made", content: "new" }),
    ];
    const { message } = await agent.outcome(`STEPS ${script.join(" | ")} | SAY done`);
    expect((await tandem.api("GET", `/api/messages/${message.id}/notes`)).notes).toMatchObject([
      { vault, path: "Kept", change: "changed" },
      { vault, path: "Gone", change: "deleted" },
      { vault, path: "Made", change: "created" },
    ]);
    expect(await tandem.api("GET", `${notes}/Kept/versions?diff=true`)).toMatchObject([
      { replacedBy: { name: agent.name, messageId: message.id }, diff: expect.stringContaining("+the agent's") },
    ]);

    expect((await tandem.cli(["note", "undo", message.id])).stdout).toBe("Put back: 3.\n");
    const contentOf = async (path) => (await tandem.request("GET", `${notes}/${path}`)).body.content;
    expect(await Promise.all(["Kept", "Gone", "Made"].map(contentOf))).toEqual(["mine", "mine", undefined]);
  }
  expect(existsSync(join(folder.path, "Made.md"))).toBe(false);
  // This brings back the agent's text, so it approves nothing, but it is the owner who does it.
  await tandem.api("POST", `${NOTES}/Kept/restore`, {});
  expect((await tandem.api("GET", `${NOTES}/Kept/versions`))[0].replacedBy.kind).toBe("owner");
  await tandem.api("DELETE", "/api/agent-vaults/far?force=true");
  expect(tandem.sql("select path from note_edits where vault = 'far'")).toEqual([]);
});

slowTest("versions go after their days, or when the owner purges them", async () => {
  const { tandem } = shared;
  const count = async (path) => (await tandem.api("GET", `${NOTES}/${path}/versions`)).length;
  for (const path of ["Aged", "Purged"]) {
    await tandem.api("POST", NOTES, { path, content: "one" });
    await tandem.api("PATCH", `${NOTES}/${path}`, { content: "two", force: true });
  }
  await tandem.settings({});
  await expect
    .poll(() => tandem.sql("select due_at from work where lane = 'retention:daily'")[0].due_at)
    .not.toMatch(/^1970/);
  const then = new Date(Date.now() - 91 * 24 * 3600_000).toISOString();
  await tandem.sql("update note_edits set at = ? where path != 'Purged'", then);
  await tandem.settings({});
  await expect.poll(() => count("Aged")).toBe(0);
  expect(await count("Purged")).toBe(1);

  const writer = await tandem.mint("vault:default:write");
  expect((await tandem.request("DELETE", `${NOTES}/Purged/versions`, undefined, writer)).status).toBe(403);
  expect((await tandem.cli(["note", "purge", "Purged"])).stderr).toContain("Nothing was erased");
  await tandem.cli(["note", "purge", "Purged", "--yes"]);
  expect([await count("Purged"), (await tandem.api("GET", `${NOTES}/Purged`)).content]).toEqual([0, "two"]);
});

slowTest("the shell lists a file that was taken off its note, brings it back, and purges it", async () => {
  const { tandem } = shared;
  const path = await attachUpload(tandem, (await tandem.api("POST", NOTES, { path: "Roof" })).id, "offer.txt");
  const detach = () => tandem.api("DELETE", `${NOTES}/Roof/attachments?path=${path}`);
  await detach();
  expect((await tandem.cli(["note", "trash"])).stdout).toContain(`${path} (the file offer.txt)`);
  expect((await tandem.cli(["note", "restore", path, "--file"])).stdout).toBe("Restored offer.txt.\n");
  await detach();
  await tandem.cli(["note", "purge", path, "--file", "--yes"]);
  expect(tandem.sql("select path from stored_files where path = ?", path)).toEqual([]);
});

slowTest("a file goes after its days in the trash, unless a note links to it", async () => {
  const { tandem } = shared;
  const { id } = await tandem.api("POST", NOTES, { path: "Cellar" });
  const [linked, unused] = await Array.fromAsync(["linked.txt", "unused.txt"], async (name) => {
    const path = await attachUpload(tandem, id, name);
    await tandem.api("DELETE", `${NOTES}/${id}/attachments?path=${path}`);
    return path;
  });
  await tandem.api("POST", NOTES, { content: `![](${linked})` });
  const then = new Date(Date.now() - 91 * 24 * 3600_000).toISOString();
  await tandem.sql("update deleted_files set at = ?", then);
  await tandem.sql("update stored_files set trashed_at = ? where trashed_at is not null", then);
  await tandem.settings({});
  await expect.poll(() => tandem.sql("select path from stored_files where path = ?", unused)).toEqual([]);
  expect((await tandem.request("GET", `/vault/default/api/storage/${linked}`)).status).toBe(200);
});
