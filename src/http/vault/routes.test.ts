import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { openVault, vaultApi } from "../../../test/support/vault.ts";
import { MAX } from "../../vault/capacity.ts";

const MESSAGE = { content: "hello", path: "Messages/scout/one", tags: ["agent/message"], metadata: { agent: "scout" } };
const AS_OWNER = { authorization: "Bearer owner" };

function form(name, bytes) {
  const data = new FormData();
  data.set("file", new File([bytes], name));
  return data;
}

test("a note is created, listed, read, changed and deleted in the protocol's shapes", async () => {
  await using vault = await openVault();
  const { call } = vaultApi(vault);
  const created = await call("POST /notes", MESSAGE);
  const { id, createdAt, updatedAt } = created.body;
  expect(created).toEqual({ status: 201, body: { ...MESSAGE, id, createdAt, updatedAt } });
  expect((await call("GET /notes")).body).toEqual([
    { ...created.body, content: undefined, byteSize: 5, preview: "hello" },
  ]);
  expect((await call("GET /notes?include_content=true")).body).toEqual([created.body]);
  expect((await call("GET /notes?cursor=")).body).toMatchObject({ notes: [{ id }], next_cursor: expect.any(String) });
  for (const ref of [id, "Messages%2Fscout%2Fone", "Messages/scout/one.md"]) {
    expect(await call(`GET /notes/${ref}`)).toEqual({ status: 200, body: created.body });
  }
  const patched = await call(`PATCH /notes/${id}`, { metadata: { status: "handled" }, if_updated_at: updatedAt });
  expect(patched).toMatchObject({ status: 200, body: { metadata: { agent: "scout", status: "handled" } } });
  expect(await call("DELETE /notes/Messages/scout/one")).toEqual({ status: 200, body: { deleted: true, id } });
  expect((await call(`DELETE /notes/${id}`)).status).toBe(404);
});

test("refusals carry the protocol's status and fields", async () => {
  await using vault = await openVault();
  const { call } = vaultApi(vault);
  const { id, updatedAt } = (await call("POST /notes", MESSAGE)).body;
  const cases = [
    [call("POST /notes", MESSAGE), 409, { error_type: "path_conflict", path: MESSAGE.path }],
    [call("POST /notes", { notes: [{ content: "" }] }), 400, { error_type: "empty_note", item_index: 0 }],
    [call("POST /notes", '{"content":'), 400, { code: "invalid_json" }],
    [call("POST /notes", { content: 5 }), 400, { error: '"content" must be a string, not a number.' }],
    [
      call("POST /notes", '{"path":"P","metadata":{"__proto__":1}}'),
      400,
      { error: expect.stringMatching(/^"metadata"/) },
    ],
    [call(`PATCH /notes/${id}`, { content: "x" }), 428, { error_type: "precondition_required", note_id: id }],
    [
      call(`PATCH /notes/${id}`, { if_updated_at: "x" }),
      409,
      { error_type: "conflict", current_updated_at: updatedAt },
    ],
    [call("GET /notes?limit=ten"), 400, { error: '"limit" must be a whole number.' }],
    [call("GET /notes?meta[a][like]=b"), 400, { error: expect.stringContaining('"metadata.a"') }],
    [call("GET /notes", undefined, "stranger"), 401, { code: "unauthorized" }],
    [call("POST /notes", { content: "x" }, "reader"), 403, { error_type: "insufficient_scope" }],
    [call("POST /notes", { content: "x" }, "worker"), 403, { error_type: "tag_scope_violation" }],
    [call(`GET /notes/${id}`, undefined, "worker"), 404, { code: "not_found" }],
  ];
  for (const [answer, status, body] of cases) expect(await answer).toMatchObject({ status, body });
});

test("filters are read as people write them", async () => {
  await using vault = await openVault();
  const { call } = vaultApi(vault);
  const notes = ["a", "b", "c"].map((id, n) => ({ id, content: id, tags: `#${id}, all`, metadata: { n } }));
  expect((await call("POST /notes", { notes })).status).toBe(201);
  for (const [query, ids] of Object.entries({
    "tag=a,%23b": "ab",
    "tag=a&tag=c&sort=DESC": "ca",
    "tag=a&tag=all&tag_match=all": "a",
    "exclude_tag=a&exclude_tag=b&limit=&tag=&search=": "c",
    "meta[n]=1": "b",
    "meta%5Bn%5D%5Bgte%5D=1&meta[n][ne]=2": "b",
    "meta[n][in]=0,2": "ac",
    "meta[n][not_in][]=0&meta[n][not_in][]=2": "b",
    "meta[z][exists]=false&offset=2": "c",
  })) {
    expect((await call(`GET /notes?${query}`)).body.map(({ id }) => id).join(""), query).toBe(ids);
  }
});

test("only an admin token writes as the owner", async () => {
  await using vault = await openVault();
  const { call } = vaultApi(vault);
  const upsert = { tags: ["agent/thread"], metadata: { agent: "scout" }, if_missing: "create", force: true };
  await call("PATCH /notes/Threads%2Fone", upsert, "owner");
  await call("PATCH /notes/Threads%2Ftwo", upsert, "writer");
  expect(await vault.changes(undefined, 9)).toMatchObject([
    { writer: { kind: "owner" }, note: { path: "Threads/one", tags: ["agent/thread"] } },
    { writer: { kind: "other" }, foreign: { metadata: ["agent"] } },
  ]);
});

test("tags are declared, listed, renamed and deleted under any spelling", async () => {
  await using vault = await openVault();
  const { call } = vaultApi(vault);
  await call("POST /notes", MESSAGE);
  const declared = { description: "a message", fields: { agent: { type: "string", indexed: true } } };
  expect((await call("PUT /tags/%23agent%2Fmessage", declared)).body).toEqual({ tag: "agent/message", ...declared });
  const listed = { name: "agent/message", count: 1, ...declared };
  expect([(await call("GET /tags")).body, (await call("GET /tags/%23agent/message")).body]).toEqual([[listed], listed]);
  expect((await call("GET /tags", undefined, "worker")).body).toEqual([]);
  expect((await call("POST /tags/agent/message/rename", { new_name: "#old" })).body).toEqual({ renamed: 1 });
  expect((await call("DELETE /tags/%23old")).body).toEqual({ deleted: true, tag: "old", notes_untagged: 1 });
  expect((await call("GET /tags/old")).status).toBe(404);
});

test("an uploaded page is attached, and served only as a download", async () => {
  await using vault = await openVault();
  const { call, router } = vaultApi(vault);
  await call("POST /notes", MESSAGE);
  const bytes = randomBytes(3 * 2 ** 20);
  const { status, body: stored } = await call("POST /storage/upload", form("l'été.html", bytes));
  const path = expect.stringMatching(/^\d{4}-\d\d-\d\d\/[\w-]+\.html$/);
  expect([status, stored]).toEqual([201, { path, size: bytes.length, mimeType: "text/html", link: "l'été.html" }]);

  const attached = await call("POST /notes/Messages/scout/one/attachments", { path: stored.path, mime_type: "a/b" });
  expect(attached).toEqual({ status: 201, body: { id: expect.any(String), path, mimeType: "a/b" } });
  expect((await call("GET /notes/Messages%2Fscout%2Fone/attachments")).body).toEqual([attached.body]);
  expect((await call("GET /notes?include_attachments=1")).body[0].attachments).toEqual([attached.body]);
  expect((await call(`GET /storage/${stored.path}`, undefined, "worker")).status).toBe(404);

  for (const spelling of [stored.path, encodeURIComponent(stored.path)]) {
    const response = await router.request(`/vault/default/api/storage/${spelling}`, { headers: AS_OWNER });
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "content-disposition": "attachment; filename*=UTF-8''l%27%C3%A9t%C3%A9.html",
      "content-security-policy": "default-src 'none'; sandbox",
      "x-content-type-options": "nosniff",
    });
    expect(bytes.equals(await response.bytes())).toBe(true);
  }
});

test("an upload that is too large, cut off or no form is refused", async () => {
  await using vault = await openVault();
  const { router } = vaultApi(vault);
  const head = '--b\r\ncontent-disposition: form-data; name="file"; filename="a.png"\r\n\r\n';
  const headers = { ...AS_OWNER, "content-type": "multipart/form-data; boundary=b" };
  async function upload(chunks, more = {}) {
    const body = ReadableStream.from(chunks.map((chunk) => (typeof chunk === "string" ? Buffer.from(chunk) : chunk)));
    const init = { method: "POST", headers: { ...headers, ...more }, body, duplex: "half" };
    return (await router.request("/vault/default/api/storage/upload", init)).status;
  }
  const atTheLimit = Array(100).fill(Buffer.alloc(MAX.fileBytes / 100));
  expect(await upload([head, ...atTheLimit, "x\r\n--b--"])).toBe(413);
  expect(await upload([head], { "content-length": String(2 * MAX.fileBytes) })).toBe(413);
  for (const chunks of [
    [],
    ["junk"],
    ["--b--"],
    [head.slice(0, 30)],
    [head, "half"],
    [head, "x\r\n", head, "y\r\n--b--"],
  ]) {
    expect(await upload(chunks), chunks.join("")).toBe(400);
  }
  expect(await upload(["{}"], { "content-type": "application/json" })).toBe(400);
  expect(await upload([head, "x\r\n--b--"])).toBe(201);
});
