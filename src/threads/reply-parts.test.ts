import { expect, test } from "vitest";
import { selectReply } from "./reply-parts.ts";

const isSilenced = (text) =>
  selectReply([{ kind: "text", text }], { replies: "whole", mayBeSilent: true, posted: [] }).parts.length === 0;

test.each(["NO_REPLY", " `NO_REPLY`\n", "_NO\\_REPLY_", "All quiet.\n\nNO_REPLY!", "NO_REPLY\n\nNothing has changed."])(
  "%j is silence",
  (text) => expect(isSilenced(text)).toBe(true),
);

test.each([
  "No reply came from the landlord.",
  "NO_REPLY is what the server said.",
  "Set MAIL_NO_REPLY",
  "Write to no_reply",
])("%j is an answer", (text) => expect(isSilenced(text)).toBe(false));
