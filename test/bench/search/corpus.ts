import { readFileSync } from "node:fs";
import { join } from "node:path";

// A model wrote the notes and the questions, and named the right notes: the set is model-labelled.

const DAYS = 365;
const read = (name) => readFileSync(join(import.meta.dirname, name), "utf8").trim();

/** The parts of a file that each begin with a line `@@ field | field`. */
function sections(name) {
  return read(name)
    .split(/^@@ /m)
    .slice(1)
    .map((section) => {
      const [head, ...lines] = section.trim().split("\n");
      return { fields: head.split(" | "), lines };
    });
}

/** The written notes, and a year of daily notes whose routine sentences mention the same things in passing. */
export function corpus() {
  const routine = new Map(sections("routine.txt").map(({ fields, lines }) => [fields[0], lines]));
  let seed = 1;
  function sentences(subject, count) {
    const pool = routine.get(subject);
    const next = () => {
      seed = (seed * 48271) % 2147483647;
      return pool[seed % pool.length];
    };
    return Array.from({ length: count }, next).join(" ");
  }
  const written = sections("notes.txt").map(({ fields: [path, tags, aliases], lines }) => ({
    path,
    tags: tags.split(" "),
    metadata: aliases ? { aliases: aliases.split(", ") } : {},
    content: lines.join("\n").replace(/\{routine (\w+)\}/g, (_, subject) => sentences(subject, 20)),
  }));
  const daily = Array.from({ length: DAYS }, (_, day) => ({
    path: `Daily/${new Date(Date.UTC(2026, 0, day + 1)).toJSON().slice(0, 10)}`,
    tags: ["daily"],
    metadata: {},
    content: [...routine.keys()].map((subject) => sentences(subject, 1 + (day % 3))).join("\n\n"),
  }));
  return [...written, ...daily];
}

/** Every second question is held out: ranking may be tuned only on the others. */
export function questions() {
  return read("questions.txt")
    .split("\n")
    .map((line, index) => {
      const [text, ...right] = line.split(" | ");
      return { text, right, isHeldOut: index % 2 === 1 };
    });
}
