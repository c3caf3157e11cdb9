import { expect, test } from "vitest";
import { eventStream } from "./event-stream.ts";

test("a reader that has stopped reading is cut off at 8 MiB, and what waited for it is dropped", async () => {
  let send: (event: string, data: unknown) => void;
  let isSubscribed = true;
  const response = eventStream((given) => {
    send = given;
    return () => (isSubscribed = false);
  });
  let megabytes = 0;
  for (; isSubscribed && megabytes < 100; megabytes++) send("turn", "x".repeat(2 ** 20));
  expect(megabytes).toBe(9);
  await expect(response.body.getReader().read()).rejects.toThrow("too far behind");
});
