import { expect, onTestFinished, test, vi } from "vitest";
import { createTimeSlicer } from "./time-slices.ts";

test("the event loop turns after each long step, and not between short ones", async () => {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const giveWay = createTimeSlicer();
  const hasTurned = [];
  for (const ms of [0, 1, 100, 100, 1]) {
    now += ms;
    const turn = giveWay();
    hasTurned.push(turn !== undefined);
    await turn;
  }
  expect(hasTurned).toEqual([false, false, true, true, false]);
});
