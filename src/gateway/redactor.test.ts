import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createRedactor } from "./redactor.ts";

const SECRET = "sk-made/up+secret-sk";

test("masks a secret in any spelling, wherever the chunks break", async () => {
  const body = Buffer.from(`é sk-${SECRET} ${encodeURIComponent(SECRET)} ${SECRET.replace("/", "\\/")} ü sk-made`);
  const property = fc.property(fc.array(fc.nat(body.length)), async (cuts) => {
    const edges = [0, ...cuts.toSorted((a, b) => a - b)];
    const chunks = edges.map((from, at) => body.subarray(from, edges[at + 1]));
    const masked = await Array.fromAsync(createRedactor([SECRET], "answer").stream(chunks));
    expect(Buffer.concat(masked).toString()).toBe("é sk-[redacted] [redacted] [redacted] ü sk-made");
  });
  await fc.assert(property, { seed: 1 });
});

test("a key that is an ordinary word is masked in errors alone", () => {
  expect(createRedactor(["ollama"], "answer").text("run ollama")).toBe("run ollama");
  expect(createRedactor(["ollama", ""], "error").text("bad key ollama")).toBe("bad key [redacted]");
});

test.each(["", "a:", "user:", "x-access-token:", "abc:"])("masks a secret in base64 after %j", (before) => {
  for (const encoding of ["base64", "base64url"]) {
    const secret = "made-up>>>???secret";
    const masked = createRedactor([secret], "any", () => "*").text(
      Buffer.from(`${before}${secret}@b`).toString(encoding),
    );
    // What is left is the rest of the text, and the character at each end that it shares with the secret.
    expect(masked.replaceAll("=", "")).toMatch(
      new RegExp(`^[^*]{0,${Math.ceil((before.length * 4) / 3)}}\\*[^*]{2,4}$`),
    );
  }
});

test("masks the longer of two secrets that begin alike, also across chunks", async () => {
  const chunks = ["a made-up-key", "-and-more b"].map((chunk) => Buffer.from(chunk));
  const masked = await Array.fromAsync(createRedactor(["made-up-key", "made-up-key-and-more"], "any").stream(chunks));
  expect(Buffer.concat(masked).toString()).toBe("a [redacted] b");
});

test("holds back a wrong guess at a secret's start just as it does a right one", async () => {
  const first = async (guess) =>
    `${
      (
        await createRedactor([SECRET], "answer")
          .stream([Buffer.from(`a\n${guess}`)])
          .next()
      ).value
    }`;
  expect([await first("sk-m"), await first("sk-x")]).toEqual(["a\n", "a\n"]);
});
