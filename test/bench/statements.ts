import { PROBED, pause, probe, startLean, talkTo } from "./rig.ts";

/** What a warm turn asks of SQLite, from its request until its notes are written. `begin` and `commit` count too. */
export async function measure(report) {
  await using tandem = await startLean({ ...PROBED, agents: [{ name: "scout", mode: "multi-threaded" }] });
  const say = await talkTo(tandem, "scout");
  const { threadId } = await say({ text: "hello" });

  async function perTurn(text, turns) {
    await pause();
    const before = await probe(tandem);
    for (let turn = 0; turn < turns; turn++) await say({ text, threadId }).then(() => pause(100));
    const after = await probe(tandem);
    return ["statements", "syncs"].map((count) => (after[count] - before[count]) / turns);
  }

  await perTurn("hello", 2);
  const [statements, syncs] = await perTurn("hello", 50);
  report({
    measure: "SQL statements in a warm turn",
    result: statements.toFixed(1),
    target: "80",
    met: statements <= 80,
  });
  report({ measure: "Commits that wait for the disk", result: syncs.toFixed(1), target: "5", met: syncs <= 5 });
  const slow = await perTurn("SLEEP 1500", 5);
  report({
    measure: "The same two, when the model takes over a second",
    result: slow.map((count) => count.toFixed(0)).join("; "),
    from: "its first notes are then written while it runs",
  });
}
