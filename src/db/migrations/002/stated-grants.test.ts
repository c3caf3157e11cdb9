import { expect, test } from "vitest";
import { OWNER, openVault } from "../../../../test/support/vault.ts";
import { freshMetadata } from "../../../agents/identity/references.ts";
import { readSpec } from "../../../agents/spec.ts";
import { stateGrants } from "./stated-grants.ts";

const ALL = { access: "write", notes: "all" };
const CASES = [
  [{}, { vault: ALL }],
  [{ Vault: " " }, { vault: ALL }],
  [{ vault: "{}" }, { vault: ALL }],
  [{ vault: '{"access":"read"}' }, { vault: { access: "read", notes: "all" } }],
  [{ vault: { tags: ["work"] } }, { vault: { ...ALL, tags: ["work"] } }],
  [{ Tools: "Read, Bash(git log:*)" }, { tools: ["Read", "mcp__tandem"] }],
  [{ tools: [] }, { tools: ["mcp__tandem"] }],
  [{ tools: "read,bash" }, { tools: ["Read", "Bash"] }],
];

test.each(["sqlite", "postgres"])("on %s, a definition of 0.1.0 is read with the reach that it had", async (kind) => {
  await using vault = await openVault(kind);
  const { db } = vault;
  for (const [at, [fields]] of CASES.entries()) {
    const metadata = { name: `agent${at}`, ...fields };
    await vault.create({ id: `${at}`, path: `Agents/${at}`, tags: ["agent/definition"], metadata }, OWNER);
    const row = { status: "error", pending_json: "[]", warnings_json: "[]" };
    const source_json = JSON.stringify({ content: "", metadata, foreign: [] });
    await db
      .insertInto("definitions")
      .values({ ...row, note_id: `team:${at}`, source_json })
      .execute();
  }
  await db.schema.dropIndex("notes_by_creator_seq").execute();
  await db.schema.alterTable("notes").dropColumn("creator").execute();

  await stateGrants(db);

  const specOf = (metadata, definedIn) =>
    readSpec({ content: "", metadata }, definedIn, { sandbox: { check() {} } }).spec;
  for (const [at, [fields, reach]] of CASES.entries()) {
    expect(specOf((await vault.get(`${at}`)).metadata, "default")).toMatchObject(reach);
    const remote = await freshMetadata(db, `team:${at}`, { name: `agent${at}`, ...fields });
    expect(specOf(remote, "team")).toMatchObject(reach);
  }
});
