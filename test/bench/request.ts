import { startTandem } from "../support/tandem.ts";
import { talkTo } from "./rig.ts";

const TARGET_BYTES = 45_000;

const bytesOf = (value) => Buffer.byteLength(JSON.stringify(value));
const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;
const withoutMarks = (value) => JSON.stringify(value, (key, inner) => (key === "cache_control" ? undefined : inner));

/** What the agent of a new install sends to the model for "hello", and whether later turns can read that from the cache. */
export async function measure(report) {
  await using tandem = await startTandem();
  const say = await talkTo(tandem, "assistant");
  await say({ text: "hello" });
  await say({ text: "warm" });
  await tandem.restart();
  await (await talkTo(tandem, "assistant"))({ text: "cold" });

  const [first, ...later] = ["hello", "warm", "cold"].map((text) => tandem.model.callsFor(text)[0].body);
  const { true: ours = [], false: builtIn = [] } = Object.groupBy(first.tools, ({ name }) => name.startsWith("mcp__"));
  const parts = { "Claude Code's tools": builtIn, "Tandem's": ours, system: first.system, messages: first.messages };
  report({
    measure: "A default agent's first model request",
    result: kilobytes(bytesOf(first)),
    from: Object.entries(parts)
      .map(([name, part]) => `${name} ${kilobytes(bytesOf(part))}`)
      .join(", "),
    target: kilobytes(TARGET_BYTES),
    met: bytesOf(first) <= TARGET_BYTES,
  });

  const prefixOf = ({ tools, system, messages }) => withoutMarks([tools, system, messages[0]]);
  const kept = later.filter((body) => prefixOf(body) === prefixOf(first)).length;
  report({
    measure: "Later turns, warm and cold, that begin the same",
    result: `${kept}`,
    target: `${later.length}`,
    met: kept === later.length,
  });
}
