import { expect, test } from "vitest";
import { createOutputExcerpt } from "./output-excerpt.ts";

const noise = (count: number) => "npm warn deprecated error-ex@1.0.0\n".repeat(count);
const CAUSE = "npm error There is no package-lock.json\n";

test.for([
  ["a short output whole", ["one\n", "two\n"], /^one\ntwo$/],
  ["a first error", [CAUSE, noise(500), "end\n"], /^npm error There is no.*\n…\nnpm warn.*end$/s],
  ["an error in the middle", [noise(500), CAUSE, noise(500), "end\n"], /^…\nnpm error There is no.*\n…\n.*end$/s],
  ["a last error, with what led to it", [noise(500), CAUSE], /^…\n[^…]*deprecated[^…]*package-lock.json$/],
  ["both ends if it finds no error", ["begin\n", noise(20_000), "end\n"], /^begin\n.*\n…\n.*end$/s],
  ["both ends of one long line", [`a${"x".repeat(1e6)}z`], /^ax+\n…\nx+z$/],
])("an excerpt keeps %s", ([, chunks, kept]) => {
  const excerpt = createOutputExcerpt();
  for (const chunk of chunks) excerpt.add(chunk);
  expect(excerpt.text()).toMatch(kept);
  expect(excerpt.text().length).toBeLessThan(1500);
});
