import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startTandem } from "./support/tandem.ts";

const NOTES = "/vault/default/api/notes";
/** The tables that grow for as long as Tandem is used. */
const GROWING = "(notes|note_contents|note_facets|note_links|note_edits|messages|turns|events|spend)";
/** Nearly all rows are in one vault, so its name alone narrows nothing. */
const READS_ALL = new RegExp(`^SCAN ${GROWING}\\b|^SEARCH ${GROWING} .*\\(vault=\\?\\)`);

test("neither a turn nor the work on one note reads all of a table that grows", async () => {
  const nodeArgs = ["--import", join(import.meta.dirname, "support/query-plans.ts")];
  await using tandem = await startTandem({ database: "sqlite", nodeArgs, env: { TANDEM_RUN_IN_PLACE: "1" } });
  const file = join(tandem.home, "plans.jsonl");
  writeFileSync(file, "");

  await tandem.ask("assistant", "hello");
  await tandem.tool("assistant", "create-note", { path: "Plan", content: "See [[Trip]]", tags: ["mine"] });
  const { id } = await tandem.api("POST", NOTES, { path: "Trip", content: "One" });
  await tandem.api("PATCH", `${NOTES}/${id}`, { path: "Journey", content: "Two", force: true });
  await tandem.api("GET", `${NOTES}/Journey`);
  await tandem.api("DELETE", `${NOTES}/${id}`);
  await tandem.idle();

  const plans = readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(plans.filter(({ text }) => text.includes('from "notes"'))).not.toEqual([]);
  expect(plans.filter(({ steps }) => steps.some((step) => READS_ALL.test(step)))).toEqual([]);
});
