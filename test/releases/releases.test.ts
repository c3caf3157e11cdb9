import { createReadStream, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { extract } from "tar";
import { expect, test } from "vitest";
import { clockOf, DAY, FAKE_CLOCK } from "../support/clock.ts";
import { API_KEY } from "../support/model.ts";
import { startTandem } from "../support/tandem.ts";
import { breakingChanges } from "./api-changes.ts";

// Each folder here is what one release wrote, by `node test/releases/record.ts`. They are never edited.

const RELEASES = readdirSync(import.meta.dirname).filter((name) => /^\d+\.\d+\.\d+$/.test(name));
const fileOf = (release, name) => join(import.meta.dirname, release, name);
const jsonOf = (release, name) => JSON.parse(readFileSync(fileOf(release, name), "utf8"));

test.each(RELEASES)("the state of %s opens whole, its work goes on, and its API is still served", async (release) => {
  const { token, answers, heldId } = jsonOf(release, "answers.json");
  const env = { TANDEM_API_KEY: undefined };
  await using tandem = await startTandem({ database: "sqlite", start: false, env, ...FAKE_CLOCK });
  // An answer that depends on the date then fails today, and not on some later day.
  await clockOf(tandem).jump(3650 * DAY);
  expect(await tandem.cli(["restore", fileOf(release, "state.tar.gz")])).toMatchObject({ code: 0, stderr: "" });
  await tandem.start();
  for (const [path, answer] of Object.entries(answers)) {
    expect({ path, answer: await tandem.api("GET", path, undefined, token) }).toMatchObject({ path, answer });
  }
  expect(breakingChanges(jsonOf(release, "openapi.json"), await tandem.api("GET", "/openapi.json"))).toEqual([]);

  await tandem.cli(["login"], API_KEY);
  await tandem.until(heldId, "answered");
  expect(await tandem.ask("keeper", "HISTORY")).toContain("RUN echo remembered");
  expect(await tandem.ask("keeper", "RUN cat kept.txt; echo $WORD")).toBe("result: remembered\na stored secret");
});

test("the agents of 0.1.0 keep their notes, tools, secrets and jobs, also when their notes are read again", async () => {
  await using tandem = await startTandem({ database: "sqlite", start: false });
  mkdirSync(tandem.dataDir, { recursive: true });
  await extract({ input: createReadStream(fileOf("0.1.0", "state.tar.gz")), cwd: tandem.dataDir });
  // As if someone else had given desk a model and a list of tools that only read.
  const [{ note_id: desk }] = tandem.sql("select note_id from definitions where name = 'desk'");
  const marks = JSON.stringify({ metadata: ["model", "tools"], content: false });
  const stated = (at) => `'${at}.model', 'opus', '${at}.tools', 'Read'`;
  tandem.sql(
    `update notes set metadata = json_set(metadata, ${stated("$")}), foreign_marks = ? where id = ?`,
    marks,
    desk,
  );
  tandem.sql(
    `update definitions set
      source_json = json_set(source_json, ${stated("$.metadata")}, '$.foreign', json('["model","tools"]')),
      serving_json = json_set(serving_json, '$.model', 'opus', '$.tools', json('["Read"]'))
    where note_id = ?`,
    desk,
  );
  await tandem.start();
  const get = (path) => tandem.api("GET", `/api/agent-defs${path}`);
  const defs = async () => Array.fromAsync((await get("")).defs, async ({ noteId }) => (await get(`/${noteId}`)).def);
  const kept = { status: "enabled", spec: { sharedSecrets: true, vault: { access: "write", notes: "all" } } };
  const all = [kept, { ...kept, spec: { ...kept.spec, model: "opus", tools: ["Read", "mcp__tandem"] } }, kept];
  expect(await defs()).toMatchObject(all);

  await tandem.api("POST", "/api/credentials/env", { name: "SHARED", value: "for all" });
  const writer = await tandem.mint("vault:default:write");
  for (const { noteId } of await defs()) {
    const change = { metadata: { description: "Read again" }, force: true };
    await tandem.api("PATCH", `/vault/default/api/notes/${noteId}`, change, writer);
  }
  await expect.poll(defs).toMatchObject(all.map((def) => ({ ...def, description: "Read again" })));
  expect(await tandem.ask("keeper", "RUN echo $WORD, $SHARED")).toBe("result: a stored secret, for all");
  expect(await tandem.tool("keeper", "query-notes", { id: "Ideas/Zeugma" })).toContain("Ünïcode");
  expect((await tandem.api("GET", "/api/jobs")).jobs).toMatchObject([
    { enabled: true, nextRunAt: "2099-01-01T00:00:00.000Z" },
  ]);
});

test("a lost route, a lost field and a new demand each count as a break", () => {
  const released = jsonOf(RELEASES[0], "openapi.json");
  const changed = structuredClone(released);
  const { requestBody, responses } = changed.paths["/api/channels/{channel}/send"].post;
  delete changed.paths["/health"];
  delete responses[200].content["application/json"].schema.properties.threadId;
  requestBody.content["application/json"].schema.required.push("id");
  expect(breakingChanges(released, changed)).toEqual([
    "get /health: is gone",
    "post /api/channels/{channel}/send: body.id is now required",
    "post /api/channels/{channel}/send: answer.threadId is gone",
  ]);
});
