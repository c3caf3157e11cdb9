import { expect, test } from "vitest";
import { meansSilence } from "./silence.ts";

test.each(["NO_REPLY", " `NO_REPLY`\n", "_NO\\_REPLY_", "All quiet.\n\nNO_REPLY!", "NO_REPLY\n\nNothing has changed."])(
  "%j is silence",
  (text) => expect(meansSilence(text)).toBe(true),
);

test.each([
  "No reply came from the landlord.",
  "NO_REPLY is what the server said.",
  "Set MAIL_NO_REPLY",
  "Write to no_reply",
])("%j is an answer", (text) => expect(meansSilence(text)).toBe(false));
