import { expect, test } from "vitest";
import { nextInLine } from "./fair-share.ts";

/** `ada/scout` is Ada's message to scout, and `ada/scout!` a job of hers. */
const claimsIn = (names) =>
  (names.match(/\S+/g) ?? []).map((name) => {
    const [person, agent] = name.split(/[/!]/);
    return { name, person, agent, isJob: name.endsWith("!") };
  });

const servedIn =
  (log) =>
  ({ person, agent = undefined }) =>
    log.findLastIndex((one) => one.person === person && one.agent === (agent ?? one.agent)) + 1;

test.each([
  ["nobody waits", "", "ada/a", "", undefined],
  ["the first to come, of equals", "ada/a bob/a", "", "", "ada/a"],
  ["the person with fewer places", "ada/a bob/a", "ada/a ada/a bob/a", "ada/a ada/a bob/a", "bob/a"],
  ["more agents give a person no more places", "ada/b ada/c bob/a", "ada/a", "ada/a", "bob/a"],
  ["the person who has gone without for longest", "ada/a bob/a", "", "bob/a ada/a", "bob/a"],
  ["one who has never had a place", "ada/a bob/a", "", "ada/a", "bob/a"],
  ["of one person's agents, that with fewer places", "ada/a ada/b", "ada/a", "ada/a ada/b", "ada/b"],
  ["and then that which has gone without for longest", "ada/a ada/b", "", "ada/b ada/a", "ada/b"],
  ["another person's use of an agent does not count", "ada/a ada/b", "bob/a", "bob/a", "ada/a"],
  ["any person before a job", "bob/a! ada/a", "ada/a ada/a", "ada/a", "ada/a"],
  ["jobs share by the same rule", "ada/a! ada/b! bob/a!", "ada/a!", "ada/a!", "bob/a!"],
])("%s", (_, waiting, holding, served, chosen) => {
  expect(nextInLine(claimsIn(waiting), claimsIn(holding), servedIn(claimsIn(served)))?.name).toBe(chosen);
});

test.each([1, 2, 4])("with %i places, a burst lets everyone else have the next", (places) => {
  const waiting = claimsIn("ada/a ada/b ".repeat(20));
  const [holding, served] = [[], []];
  function fill() {
    while (holding.length < places) {
      const next = nextInLine(waiting, holding, servedIn(served));
      waiting.splice(waiting.indexOf(next), 1);
      holding.push(next);
      served.push(next);
    }
  }
  fill();
  for (const newcomer of claimsIn("bob/a eve/b zoe/a")) {
    waiting.push(newcomer);
    holding.shift();
    fill();
    expect(served.at(-1)).toBe(newcomer);
  }
});
