import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { API_KEY } from "../support/model.ts";
import { startTandem } from "../support/tandem.ts";
import { breakingChanges } from "./api-changes.ts";

// Each folder here is what one release wrote, by `node test/releases/record.ts`. They are never edited.

const RELEASES = readdirSync(import.meta.dirname).filter((name) => /^\d+\.\d+\.\d+$/.test(name));
const fileOf = (release, name) => join(import.meta.dirname, release, name);
const jsonOf = (release, name) => JSON.parse(readFileSync(fileOf(release, name), "utf8"));

test.each(RELEASES)("the state of %s opens whole, its work goes on, and its API is still served", async (release) => {
  const { token, answers, heldId } = jsonOf(release, "answers.json");
  await using tandem = await startTandem({ database: "sqlite", start: false, env: { TANDEM_API_KEY: undefined } });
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
