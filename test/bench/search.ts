import { median, ms, timed } from "./figures.ts";
import { startLean } from "./rig.ts";
import { plainBm25 } from "./search/bm25.ts";
import { corpus, questions } from "./search/corpus.ts";

export async function measure(report) {
  await using tandem = await startLean();
  const notes = corpus();
  await tandem.api("POST", "/vault/default/api/notes", { notes });
  const bm25 = plainBm25(notes);
  const results = [];
  for (const { text, right, isHeldOut } of questions()) {
    let hits = [];
    const time = await timed(async () => {
      hits = await tandem.notes(`sort=relevance&search=${encodeURIComponent(text)}`);
    });
    const isAmong = (paths, first) => paths.slice(0, first).some((path) => right.includes(path));
    results.push({ isHeldOut, time, isAmong, ranked: hits.map(({ path }) => path), plain: bm25(text) });
  }

  const parts = {
    "tuning questions": results.filter(({ isHeldOut }) => !isHeldOut),
    "held-out questions": results.filter(({ isHeldOut }) => isHeldOut),
    "all questions": results,
  };
  for (const [place, first] of Object.entries({ "among the first three": 3, first: 1 })) {
    for (const [name, part] of Object.entries(parts)) {
      const [ranked, plain] = ["ranked", "plain"].map(
        (way) => part.filter((one) => one.isAmong(one[way], first)).length,
      );
      report({
        measure: `Right note ${place}, ${name}`,
        result: `${ranked} of ${part.length}`,
        from: `plain BM25: ${plain}`,
        target: first === 3 ? "over BM25" : undefined,
        met: ranked > plain,
      });
    }
  }
  report({ measure: `A question, among ${notes.length} notes`, result: ms(median(results.map(({ time }) => time))) });
}
