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
