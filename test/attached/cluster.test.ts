import { expect, test } from "vitest";
import { FRONT, startCluster } from "../support/cluster.ts";
import { attach } from "../support/session.ts";

test("any node serves a session, and hears what happens on another", async () => {
  await using cluster = await startCluster({ one: FRONT, other: {} });
  const { one, other } = cluster;
  await one.api("POST", "/api/channels", { name: "desk" });
  const front = { url: one.url, mint: one.mint };
  await using session = await attach(front, "desk");
  await using rival = await attach(other, "desk");
  expect((await other.api("GET", "/api/sessions")).sessions).toHaveLength(2);

  const waiting = [session, rival].map((each) => each.call("next-message", { wait: 30 }));
  const ids = await Promise.all([one.send("desk", "a"), other.send("desk", "b")]);
  const claimed = await Promise.all(waiting);
  expect(claimed.map(({ id }) => id).sort()).toEqual(ids.toSorted());

  // Its stream stays where it is, and its requests go to the other node.
  front.url = other.url;
  await session.ask("abcde");
  expect(await other.ask("desk", "y abcde")).toBe("Allowed.");
  await expect.poll(() => session.verdicts).toEqual([{ request_id: "abcde", behavior: "allow" }]);

  await one.stop("SIGKILL");
  await other.send("desk", "after the crash");
  await expect.poll(() => session.pushes.at(-1)?.content).toBe("after the crash");
  await session.call("reply", { text: "done", inReplyTo: claimed[0].id });
  expect(await other.state(claimed[0].id)).toBe("answered");
});
