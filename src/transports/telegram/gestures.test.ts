import { expect, test } from "vitest";
import { partsOfPaste } from "../../../test/support/telegram/bot.ts";
import { gestureOf, joinPastes } from "./gestures.ts";

const typed = (text, more = {}) => ({ text, ...more });
const forward = (more = {}) => ({ text: "news", forward_origin: { type: "hidden_user" }, ...more });
const photo = (more = {}) => ({ photo: [{ file_id: "f" }], ...more });
const inAlbum = photo({ media_group_id: "g" });
const [FULL, OTHER] = [typed("a".repeat(4096)), { from: { id: 2 } }];
const numbered = (messages) =>
  messages.map((fields, message_id) => ({ message_id, date: 0, from: { id: 1 }, ...fields }));

test.each([
  ["a lone text waits briefly, in case it is a comment", [typed("hi")], [0], 200],
  ["a lone forward waits briefly", [forward()], [0], 200],
  ["a lone photo does not wait", [photo()], [0], 0],
  ["a command does not wait, and is no comment", [typed("/stop"), forward()], [0], 0],
  ["two typed messages stay apart", [typed("one"), typed("two"), forward()], [0], 0],
  ["a comment joins its forwards", [typed("see"), forward(), forward(photo())], [0, 1, 2], 1000],
  ["an older text is no comment", [typed("see"), forward({ date: 5 })], [0], 0],
  ["forwards sent at different times stay apart", [forward(), forward({ date: 9 })], [0], 0],
  ["a text after forwards is its own", [forward(), forward(), typed("well?")], [0, 1], 0],
  ["a forwarded command is a forward", [forward(), forward({ text: "/stop" })], [0, 1], 1000],
  ["a text near the limit waits for more", [FULL], [0], 2000],
  ["a paste ends with its short part", [FULL, FULL, typed("/usr/bin"), typed("next")], [0, 1, 2], 0],
  ["a paste may be cut early", [typed("a".repeat(2500)), typed("b".repeat(2500))], [0, 1], 200],
  ["what would have fitted was not cut", [typed("a".repeat(3600)), typed("thanks")], [0], 0],
  ["a later text is no part of a paste", [FULL, typed("b", { date: 10 })], [0], 0],
  ["a command is no part of a paste", [FULL, typed("@a_bot /stop")], [0], 0],
  ["another sender neither joins nor interrupts", [FULL, typed("b", OTHER), FULL], [0, 2], 2000],
  ["anyone's command ends the wait", [inAlbum, typed("/stop@a_bot", OTHER)], [0], 0],
  ["an album waits for files that a text has overtaken", [inAlbum, typed("hi"), inAlbum], [0, 2], 1500],
  ["more files than one message takes go on in the next", Array(25).fill(forward(photo())), [...Array(20).keys()], 0],
])("%s", (_, messages, ids, waitMs) => {
  const [first, ...later] = numbered(messages);
  const gesture = gestureOf(first, later, ["stop"]);
  expect([gesture.parts.map(({ message_id }) => message_id), gesture.waitMs]).toEqual([ids, waitMs]);
});

test.each(["", " ", "\n", "\n\n"])("a paste whose words have %j between them is joined as it was", (gap) => {
  const text = Array.from({ length: 2000 }, (_, at) => `word${at}`).join(gap);
  expect(joinPastes(numbered(partsOfPaste(text).map((part) => typed(part))))).toMatchObject([{ text }]);
});
