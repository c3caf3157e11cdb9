import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createPostgresDatabase } from "./support/database.ts";
import { DATABASE_PASSWORD } from "./support/postgres-server.ts";
import { scratchFolder } from "./support/scratch.ts";
import { spawnTandem, startTandem } from "./support/tandem.ts";

test("a node that cannot join says why, and never shows the password", async () => {
  await using first = await startTandem({ database: "postgres", env: { TANDEM_NODE_NAME: "first" } });
  using home = scratchFolder();
  const { url } = first.database;
  const changed = (part, value) => Object.assign(new URL(url), { [part]: value }).href;
  const own = { ...first.env, HOME: home.path, TANDEM_NODE_NAME: "second" };
  const cases = [
    [{ TANDEM_DATABASE_URL: changed("port", new URL(first.model.url).port) }, "cannot be used"],
    [{ TANDEM_DATABASE_URL: changed("password", `${DATABASE_PASSWORD}-2`) }, "password authentication failed"],
    [{ TANDEM_DATABASE_URL: changed("pathname", "/none") }, 'database "none" does not exist'],
    [{ TANDEM_DATABASE_URL: url.replace("postgres:", "mysql:") }, "must be a URL like postgres://"],
    [{ TANDEM_DATABASE_URL: undefined }, "Set TANDEM_DATABASE_URL"],
    [{ TANDEM_SECRET_KEY: undefined }, "needs TANDEM_SECRET_KEY"],
    [{ TANDEM_SECRET_KEY: "ab".repeat(32) }, "TANDEM_SECRET_KEY is not this cluster's"],
    [{ TANDEM_NODE_NAME: "first" }, "Another node is running as first"],
    [{ TZ: "Asia/Tokyo" }, "set TZ=UTC"],
  ];
  for (const [env, cause] of cases) {
    const { code, stdout, stderr } = await spawnTandem({ ...own, ...env }, ["worker"]).ended;
    expect({ code, stdout, stderr }).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
    expect(stderr).not.toContain(DATABASE_PASSWORD);
  }

  first.sql("insert into migrations values (999, '')");
  await expect.poll(first.hasEnded).toBe(true);
  expect(first.output()).toContain("written by a newer Tandem");
  await expect(first.start()).rejects.toThrow("written by a newer Tandem");
});

test("one command moves an install to PostgreSQL, whole", async () => {
  using workspace = scratchFolder();
  await using tandem = await startTandem({
    database: "sqlite",
    agents: [
      { name: "site", workspace: workspace.path },
      { name: "keyless", credentialRef: "later" },
    ],
  });
  await tandem.api("POST", "/api/credentials/claude", { token: "sk-ant-api03-made-up-stored" });
  const files = [{ name: "bytes.bin", base64: Buffer.from([0, 1, 2, 255]).toString("base64") }];
  await tandem.ask("assistant", { text: "RUN echo kept > file", files });
  await tandem.api("POST", "/vault/default/api/notes", { path: "Trips/Paris", content: "The cafés\0 open" });
  await tandem.api("POST", "/api/jobs", { id: "daily", channel: "site", message: "go", schedule: { cron: "@yearly" } });
  const token = await tandem.mint("agent:admin");
  await tandem.idle();
  const held = await tandem.send("keyless", "wait for me");
  await tandem.until(held, "held");

  await using database = await createPostgresDatabase();
  const key = readFileSync(join(tandem.dataDir, "secret.key"), "utf8");
  const variables = { TANDEM_DATABASE_URL: database.url, TANDEM_SECRET_KEY: key, TANDEM_NODE_NAME: "first" };
  const move = (changes) => spawnTandem({ ...tandem.env, ...variables, ...changes }, ["move"]).ended;
  expect((await move()).stderr).toContain("already running");
  const before = await tandem.messages("assistant");
  await tandem.stop();
  expect((await move({ TANDEM_SECRET_KEY: "ab".repeat(32) })).stderr).toContain("secret.key");
  expect(await move()).toMatchObject({ code: 0, stdout: expect.stringContaining("pinned to first: site.") });

  const tables = tandem.sql("select name from sqlite_master where type = 'table'").map(({ name }) => name);
  for (const table of tables.filter((name) => !/^(sqlite_|note_search|note_facets|nodes|placements)/.test(name))) {
    const count = `select count(*) as rows from "${table}"`;
    // Pinning the agent to this node edits its definition, which keeps the version before.
    const added = table === "note_edits" ? 1 : 0;
    expect(database.sql(count), table).toEqual([{ rows: tandem.sql(count)[0].rows + added }]);
  }
  await expect(tandem.start()).rejects.toThrow("has moved to PostgreSQL");
  rmSync(join(tandem.dataDir, "moved-to-postgres"));
  expect((await move()).stderr).toContain("in use already");

  Object.assign(tandem.env, variables);
  await tandem.start();
  expect((await tandem.api("GET", "/api/jobs", undefined, token)).jobs).toMatchObject([{ id: "daily" }]);
  expect(await tandem.messages("assistant")).toEqual(before);
  const download = await fetch(`${tandem.url}/api/files/${before[0].files[0].id}`, {
    headers: { authorization: `Bearer ${token}` },
  });
  expect([...(await download.bytes())]).toEqual([0, 1, 2, 255]);
  expect(await tandem.notes("search=cafe")).toMatchObject([{ content: "The cafés\0 open" }]);
  expect(await tandem.ask("assistant", "RUN cat file")).toBe("result: kept");
  expect(tandem.model.calls.at(-1).json).toContain("RUN echo kept > file");
  expect(tandem.model.calls.at(-1).json).not.toContain("did not come along");
  expect(tandem.model.calls.at(-1).headers["x-api-key"]).toBe("sk-ant-api03-made-up-stored");
  expect(await tandem.ask("site", "RUN pwd")).toBe(`result: ${workspace.path}`);
  await tandem.api("POST", "/api/credentials/claude/later", { token: "sk-ant-api03-made-up-later" });
  await tandem.until(held, "answered");
});
