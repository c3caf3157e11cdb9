import { expect, test } from "vitest";
import { excerpt } from "./excerpt.ts";

const filler = "When we did the garden we had the last of it. ".repeat(40);

test.each([
  ["When did we last have the boiler looked at?", "Boiler serviced in May."],
  ['Who was servicing the "boilers"?', "Boiler serviced in May."],
  ["锅炉什么时候修的", "锅炉是五月修的。"],
])("of a long text, the question %s gets the stretch that answers it", (question, answer) => {
  for (const text of [answer + filler, filler + answer + filler, filler + answer]) {
    const found = excerpt(text, question, 200);
    expect(found).toContain(answer.slice(0, 2));
    expect(found.length).toBeLessThanOrEqual(202);
  }
});
