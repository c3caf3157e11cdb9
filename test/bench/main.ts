import { availableParallelism, cpus } from "node:os";

/** Each is a file here that exports `measure(report)`. `npm run bench -- NAME…` runs only those. */
const SECTIONS = [
  "turns",
  "spare",
  "statements",
  "workspace",
  "checkout",
  "idle",
  "warm-chats",
  "request",
  "scale",
  "import",
  "search",
  "long-thread",
  "crowd",
  "endurance",
  "floods",
  "stalls",
  "cluster",
  "locks",
  "queue",
];

const asked = process.argv.slice(2);
const unknown = asked.filter((name) => !SECTIONS.includes(name));
if (unknown.length > 0) {
  console.error(`There is no section "${unknown[0]}". Choose from: ${SECTIONS.join(", ")}.`);
  process.exit(1);
}

const missed = [];

/** Prints one finding. With a `target`, `met` says whether it holds. */
function report({ measure, result, from = "", target, met }) {
  const verdict = target === undefined ? "" : `${met ? "meets" : "MISSES"} ${target}`;
  console.log(`${measure.padEnd(52)} ${result.padEnd(10)} ${verdict.padEnd(18)} ${from}`.trimEnd());
  if (target !== undefined && !met) missed.push(measure);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores (${cpus()[0]?.model}), scripted model`);
for (const name of asked.length > 0 ? asked : SECTIONS) {
  console.log(`\n== ${name}`);
  await (await import(`./${name}.ts`)).measure(report);
}
console.log(missed.length === 0 ? "\nEvery target is met." : `\nTargets missed: ${missed.join("; ")}`);
