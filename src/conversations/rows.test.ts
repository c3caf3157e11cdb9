import { expect, test } from "vitest";
import { openTestDatabase } from "../../test/support/database.ts";
import { inboundInState } from "./rows.ts";

test("a thread's open messages are found by their state, however long the thread is", async () => {
  await using database = await openTestDatabase("sqlite");
  const { db } = database;
  const query = inboundInState(db, "t", "queued", "running").compile();
  const { rows } = await db.executeQuery({ ...query, sql: `explain query plan ${query.sql}` });
  expect(rows[0].detail).toContain("messages_by_state_thread_id");
});
