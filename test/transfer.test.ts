import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { create, WriteEntry } from "tar";
import { afterAll, beforeAll, expect, test } from "vitest";
import { writeFiles } from "./support/scratch.ts";
import { startTandem } from "./support/tandem.ts";

const API = "/vault/default/api";
let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  tandem = await startTandem();
});
afterAll(() => tandem[Symbol.asyncDispose]());

const note = (ref) => tandem.api("GET", `${API}/notes/${ref}`);

/** Posts an archive, and gives the lines of the answer. */
async function upload(body) {
  const headers = { authorization: `Bearer ${tandem.token}` };
  const answer = await fetch(`${tandem.url}/api/import`, { method: "POST", headers, body });
  return (await answer.text()).trim().split("\n").map(JSON.parse);
}
const archiveOf = (files) =>
  buffer(
    create(
      {},
      Object.entries(files).map(([path, text]) => new WriteEntry({ path }, text)),
    ),
  );

test("an export moves the notes to a new install, which answers nothing old and approves nothing pending", async () => {
  await using old = await startTandem({ agents: [{ name: "scout", network: "restricted" }] });
  await old.ask("scout", {
    text: "an old question",
    files: [{ name: "map.txt", mimeType: "text/plain", base64: btoa("X") }],
  });
  await old.tool("scout", "create-note", { path: "Memory", content: "its own note" });
  const writer = await old.mint("vault:default:write");
  await old.api("PATCH", `${API}/notes/Agents/scout`, { metadata: { network: "open" }, force: true }, writer);
  const job = { agent: "scout", at: "2020-01-01T00:00:00Z", jobId: "once" };
  await old.api("POST", `${API}/notes`, { path: "Once", content: "an old job", tags: ["agent/job"], metadata: job });
  await old.idle();
  await expect.poll(() => old.replies("scout")).toHaveLength(3);
  await old.idle();

  const folder = join(old.home, "export");
  const exported = await old.cli(["export", folder]);
  const before = await old.notes("");
  expect(exported).toMatchObject({ code: 0, stdout: `Exported ${before.length} notes to ${folder}.\n` });
  expect(readFileSync(join(folder, "attachments/map.txt"), "utf8")).toBe("X");
  expect(readFileSync(join(folder, "Agents/scout.md"), "utf8")).toMatch(
    /^---\ntags:\n {2}- agent\/definition\nname: scout\n/,
  );
  expect((await old.cli(["export", folder])).stderr).toContain("is not empty");

  mkdirSync(join(folder, "Inbox"));
  writeFileSync(join(folder, "Inbox/never taken.md"), "---\ntags: agent/message/inbound\nagent: scout\n---\nHello?");
  const imported = await tandem.cli(["import", folder, "--trust"]);
  expect(imported).toMatchObject({ code: 0, stdout: expect.stringContaining(`${before.length} added, 1 replaced.`) });
  await tandem.idle();
  expect(await tandem.messages("scout")).toEqual([]);
  expect(tandem.model.calls).toEqual([]);
  const after = await tandem.notes("include_attachments=true");
  for (const one of await old.notes("include_attachments=true")) {
    const disabled = one.path === "Once" && { metadata: { ...one.metadata, enabled: "false" } };
    expect(after).toContainEqual({ ...one, ...disabled });
  }
  const { def } = await tandem.api("GET", `/api/agent-defs/${(await note("Agents/scout")).id}`);
  expect(def).toMatchObject({ status: "pending", pending: ["network"], spec: { network: "restricted" } });
  expect(await tandem.ask("scout", "a new question")).toBe("echo: a new question");
  expect(await tandem.tool("scout", "query-notes", { id: "Memory" })).toContain("its own note");
});

test("an Obsidian vault imports with its tags and linked files, and what cannot come is named", async () => {
  const folder = join(tandem.home, "obsidian");
  const files = {
    "Trips/Rome.md":
      "Go in #spring, not #2027 or `#code`; no #agent/definition. ![[Forum.PNG|200]] [t](../my%20ticket.pdf)",
    "Trips/Oslo.md": "---\naliases: [Christiania]\n---\n![[forum.png]]",
    "media/forum.png": "picture",
    "my ticket.pdf": "ticket",
    "board.canvas": "{}",
    "Cut off.md": "---\ntitle: Cut",
    "Broken.md": "---\ntitle: ok\ndue: [1\n---\n",
    ".obsidian/app.json": "{}",
    ".trash/Gone.md": "gone",
    "Trips/.env": "hidden",
  };
  writeFiles(folder, files);
  writeFileSync(join(folder, "Cut byte.md"), Buffer.from("Café, café").subarray(0, -1));
  writeFileSync(join(tandem.home, "private.txt"), "private");
  symlinkSync(join(tandem.home, "private.txt"), join(folder, "Link.md"));
  mkdirSync(join(folder, "Trips/Later"));
  execFileSync("mkfifo", [join(folder, "pipe")]);
  writeFileSync(Buffer.from(join(folder, "Caf\xe9.md"), "latin1"), "");

  const dry = JSON.parse((await tandem.cli(["import", folder, "--dry-run", "--json"])).stdout);
  expect(dry.counts).toMatchObject({ added: 8, skipped: 4, failed: 3 });
  expect(await tandem.notes("path_prefix=Trips")).toEqual([]);

  const { code, stdout } = await tandem.cli(["import", folder]);
  expect(code).toBe(1);
  expect(stdout).toMatch(/added +Cut off.md: Its front matter is not closed/);
  expect(stdout).toMatch(/added +Broken.md: Its front matter is not valid YAML \(.*at line \d\)/);
  expect(stdout).toMatch(/added +Cut byte.md: It is not UTF-8 text/);
  expect(stdout).toMatch(/failed +Link.md: It is a link/);
  expect(stdout).toMatch(/failed +pipe: It is a link or a device/);
  expect(stdout).toMatch(/failed +Caf..md: Its name is not UTF-8/);
  for (const name of [".obsidian", ".trash", "Trips/.env"])
    expect(stdout).toContain(`skipped    ${name}: It is hidden`);
  expect(stdout).toMatch(/skipped +Trips\/Later: It is an empty folder/);
  const copy = join(tandem.home, "copy");
  await tandem.cli(["export", copy]);
  for (const file of [...Object.keys(files).filter((name) => !/(^|\/)\./.test(name)), "Cut byte.md"])
    expect(readFileSync(join(copy, file))).toEqual(readFileSync(join(folder, file)));
  expect(await note("Trips/Rome")).toMatchObject({ content: files["Trips/Rome.md"], tags: ["spring"] });
  const attached = await note("Trips/Rome/attachments");
  expect(attached.map(({ mimeType }) => mimeType)).toEqual(["image/png", "application/pdf"]);
  expect(await tandem.api("GET", `${API}/storage/${attached[1].path}`)).toBe("ticket");
  expect(await note("Trips/Oslo/attachments")).toMatchObject([{ path: attached[0].path }]);

  writeFileSync(join(folder, "Trips/Oslo.md"), "Changed");
  expect((await tandem.cli(["import", folder])).stdout).toContain("7 unchanged, 1 kept,");
  expect((await note("Trips/Oslo")).metadata).toEqual({ aliases: ["Christiania"] });
  expect((await tandem.cli(["import", folder, "--overwrite"])).stdout).toContain("1 replaced, 7 unchanged,");
  expect(await note("Trips/Oslo")).toMatchObject({ content: "Changed", metadata: {} });
  expect(await tandem.api("GET", `${API}/storage/${attached[0].path}`)).toBe("picture");

  const loose = () => tandem.api("GET", `${API}/storage`);
  const listed = await loose();
  expect(listed.map(({ place }) => place).sort()).toEqual(["Broken.md", "Cut byte.md", "Cut off.md", "board.canvas"]);
  expect(await tandem.api("GET", `${API}/storage?after=${listed[0].path}&limit=1`)).toEqual([listed[1]]);
  const remove = async ({ path }, token?) =>
    (await tandem.request("DELETE", `${API}/storage/${path}`, undefined, token)).status;
  expect(await remove(listed[0], await tandem.mint("vault:default:write"))).toBe(403);
  expect([await remove(attached[0]), await remove(listed[0])]).toEqual([404, 200]);
  expect(await loose()).toEqual(listed.slice(1));
});

test("no path in an archive leads anywhere, and a copied file becomes a note of its own", async () => {
  const twin = '---\ntandem-id: twin\ntandem-created: "2026-01-01T00:00:00Z"\n---\nSame';
  const lines = await upload(
    await archiveOf({
      "../out.md": "out",
      "Up.md": "---\ntandem-path: ../up\n---\nup",
      "Twin 1.md": twin,
      "Twin.md": twin,
      "Lost.md": '---\ntandem-attachments: ["[[../../secret.key]]"]\n---\nlost',
    }),
  );
  expect(lines.flatMap(({ remarks }) => remarks.map(({ what, detail }) => `${what}: ${detail}`))).toEqual([
    "../out.md: Its path leads out of the folder.",
    'Up.md: "path" must have no "." or ".." as a folder or name. It is kept as a plain file, which comes back in an export, and is no note.',
    "Lost.md: The folder lacks its attachment ../../secret.key.",
  ]);
  expect((await note("twin")).path).toBe("Twin");
  expect((await note("Twin 1")).content).toBe("Same");
  expect(existsSync(join(tandem.dataDir, "../out.md"))).toBe(false);
  expect(readdirSync(tandem.dataDir).filter((name) => name.startsWith("import"))).toEqual([]);
});

test("an archive that is cut off or has a broken manifest changes nothing", async () => {
  const whole = await archiveOf({ "First.md": "first", "Second.md": "x".repeat(5000) });
  expect(await upload(whole.subarray(0, 3000))).toMatchObject([{ error: expect.stringContaining("cut off") }]);
  expect(await upload("plain text")).toMatchObject([{ code: "invalid_request" }]);
  expect(
    await upload(await archiveOf({ "First.md": "first", ".tandem/vault.json": '{"format": 1, "ta' })),
  ).toMatchObject([{ error: expect.stringContaining(".tandem/vault.json cannot be read") }]);
  expect(await tandem.notes("path=First")).toEqual([]);
});

test("a long import reports as it goes", async () => {
  const lines = await upload(
    await archiveOf(Object.fromEntries(Array.from({ length: 250 }, (_, n) => [`Many/${n}.md`, ""]))),
  );
  expect(lines.map(({ done }) => done)).toEqual([0, 100, 200, 250, 250]);
  expect(lines.at(-1)).toMatchObject({ finished: true, total: 250, counts: { added: 250 } });
});
