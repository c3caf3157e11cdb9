import { expect, test } from "vitest";
import { foldHistory, withoutSignature } from "./quotes.ts";

test.each([
  ["Gmail", "On Mon, 3 May 2027 at 09:00, Tandem <a@b.test> wrote:\n\n> Done.\n>\n> More"],
  ["Gmail, with a broken line", "On Mon, 3 May 2027 at 09:00, Tandem <\na@b.test> wrote:\n> Done."],
  ["Gmail, with a signature below", "On Mon, 3 May 2027, Tandem wrote:\n> Done.\n\n-- \nThe sender"],
  ["Apple Mail", "> On 3 May 2027, at 09:00, Tandem <a@b.test> wrote:\n>\n> Done."],
  ["German", "Am 03.05.2027 um 09:00 schrieb Tandem:\n> Done."],
  ["Chinese", "在 2027年5月3日，Tandem 写道：\n> Done."],
  ["Outlook", "________________________________\nFrom: Tandem <a@b.test>\nSent: Monday\nTo: Me\n\nDone."],
  ["an old Outlook", "-----Original Message-----\nVon: Tandem\nGesendet: Montag\nAn: Me\n\nDone."],
])("history is folded as %s writes it", (_, history) => {
  const own = "Thanks.\n\n---\n\nAnd this too.";
  expect(foldHistory(`${own}\n\n${history}\n`.replaceAll("\n", "\r\n"))).toEqual({ own, history });
});

test.each([
  ["a quote of the writer's own", "Translate this:\n\n> Guten Tag"],
  ["answers between quotes", "On 3 May 2027, Tandem wrote:\n> Tea?\nYes.\n> Milk?\nNo."],
  ["nothing but a quote", "On 3 May 2027, Tandem wrote:\n> Tea?"],
])("%s stays", (_, text) => {
  expect(foldHistory(text)).toEqual({ own: text });
});

test("a mail that is pasted above the history stays, with the words below it", () => {
  const own = "And this?\n\nFrom: A bank\nDate: Monday\nSubject: Bill\n\nYou owe 40\n\nPlease pay it.";
  const history = "From: Tandem <a@b.test>\nSent: Monday\nTo: Me\n\nDone.";
  expect(foldHistory(`${own}\n\n${history}`)).toEqual({ own, history });
});

test.each([
  ["/allow abcdefg\nSent from my iPhone", "/allow abcdefg"],
  ["/stop\nVon meinem iPhone gesendet", "/stop"],
  ["/allow abcdefg\nonly on the iPhone", "/allow abcdefg\nonly on the iPhone"],
  ["/allow abcdefg\n\nSent from my phone", "/allow abcdefg"],
  ["/stop\n-- \nThe sender", "/stop"],
  ["/plan\n\nA trip", "/plan\n\nA trip"],
  ["/etc/hosts\n\nis broken", "/etc/hosts\n\nis broken"],
])("%j is taken as %j", (text, taken) => {
  expect(withoutSignature(text, ["allow", "stop", "plan"])).toBe(taken);
});
