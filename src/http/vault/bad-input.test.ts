import * as fc from "fast-check";
import { expect, test } from "vitest";
import { SOAK } from "../../../test/support/soak.ts";
import { OWNER, openVault, vaultApi } from "../../../test/support/vault.ts";

const ODD = ["", " ", "\0", "\uD800", "#", "/", "..", "%", '"', "*", "__proto__", "constructor", "x".repeat(5000)];
const MEANINGFUL = ["note", "work", "create", "update", "replace", "desc", "all", "true", "-1", "7", "1e99", "2027"];
const DRAFT = "content id path tags metadata if_exists if_updated_at";
const PATCH = "content append content_edit path tags metadata if_missing";
const QUERY = "tag tag_match exclude_tag path path_prefix search include_content sort limit offset cursor";
const FILTERS = "meta[a] meta[a][gt] meta[a][in] meta[a][exists] meta[created_at][lt] meta[__proto__] meta[ meta[%00]";

const text = fc.oneof(fc.constantFrom(...ODD), fc.constantFrom(...MEANINGFUL), fc.string({ unit: "binary" }));
const key = fc.oneof(text, fc.constantFrom("add", "remove", "old_text", "new_text", "gt", "in"));
const value = fc.oneof(
  { arbitrary: text, weight: 3 },
  fc.array(text, { maxLength: 3 }),
  fc.dictionary(key, fc.oneof(text, fc.jsonValue()), { maxKeys: 2 }),
  fc.jsonValue(),
);
const fields = (names, of = value) => fc.dictionary(fc.constantFrom(...names.split(" ")), of, { maxKeys: 3 });
const encode = (raw) => encodeURIComponent(raw.toWellFormed());
const ref = fc.oneof(fc.constantFrom("note", "work", "%E0%A4%A"), text.map(encode));
const at = (line, body = fc.constant(undefined)) =>
  fc.tuple(
    ref.map((name) => line.replace("REF", name)),
    body,
  );

const requests = fc.oneof(
  fields(`${QUERY} ${FILTERS}`, text.map(encode)).map((query) => [
    `GET /notes?${Object.entries(query)
      .map((pair) => pair.join("="))
      .join("&")}`,
  ]),
  at(
    "POST /notes",
    fields(DRAFT).map((draft) => ({ content: "x", tags: ["work"], ...draft })),
  ),
  at(
    "POST /notes",
    fields(DRAFT).map((draft) => ({ id: "note", content: "x", ...draft })),
  ),
  at("POST /notes", fc.oneof(value, fc.record({ notes: fc.array(fields(DRAFT), { maxLength: 2 }) }))),
  at(
    "PATCH /notes/REF",
    fields(PATCH).map((patch) => ({ force: true, ...patch })),
  ),
  at("PUT /tags/REF", fields("description fields parent_names")),
  at("POST /tags/REF/rename", fields("new_name")),
  at("POST /notes/REF/attachments", fields("path mimeType")),
  fc.oneof(
    ...["GET /notes/REF", "DELETE /notes/REF", "GET /tags/REF", "DELETE /tags/REF", "GET /storage/REF"].map((line) =>
      at(line),
    ),
  ),
);

test("no request, however odd, is answered with a 500", async () => {
  await using vault = await openVault();
  const { call, faults } = vaultApi(vault);
  const statuses = new Set();
  const neverFails = fc.asyncProperty(requests, fc.constantFrom("owner", "worker"), async ([line, body], token) => {
    await vault.create({ id: "note", content: "x", tags: ["work"], if_exists: "ignore" }, OWNER);
    const { status } = await call(line, body, token);
    expect(status, String(faults.at(-1))).toBeLessThan(500);
    statuses.add(status);
  });
  await fc.assert(neverFails, { seed: 2, numRuns: SOAK ? 3000 : 500 });
  expect([...statuses]).toEqual(expect.arrayContaining([200, 201, 400, 403, 404, 409]));
});

test.each(["metadata", "tags", "if_exists"])("a %s nested deeper than the call stack is refused", async (field) => {
  await using vault = await openVault();
  const nested = `${'{"a":'.repeat(50_000)}1${"}".repeat(50_000)}`;
  const { status, body } = await vaultApi(vault).call("POST /notes", `{"content":"x","${field}":${nested}}`);
  expect([status, body.error]).toEqual([400, expect.stringContaining(`"${field}"`)]);
});
