/** The stretch of a long text that has most of the words of a question or a passage, with its cuts marked. */
export function excerpt(text: string, question: string, length: number): string {
  if (text.length <= length) return text;
  const segments = new Intl.Segmenter(undefined, { granularity: "word" }).segment(question.toLowerCase());
  const words = [...new Set([...segments].flatMap(({ segment, isWordLike }) => (isWordLike ? segment : [])))];
  const step = Math.floor(length / 2);
  const stretches = Array.from({ length: Math.ceil(text.length / step) - 1 }, (_, index) => {
    const lowered = text.slice(index * step, index * step + length).toLowerCase();
    return { start: index * step, found: words.filter((word) => lowered.includes(word)) };
  });
  // A word that is all over the text says little about where to look.
  const counts = Map.groupBy(
    stretches.flatMap(({ found }) => found),
    (word) => word,
  );
  const scoreOf = (found: string[]) =>
    found.reduce((sum, word) => sum + word.length / (counts.get(word)?.length ?? 1), 0);
  const { start } = stretches.reduce((best, next) => (scoreOf(next.found) > scoreOf(best.found) ? next : best));
  const end = start + length;
  return `${start > 0 ? "…" : ""}${text.slice(start, end).toWellFormed()}${end < text.length ? "…" : ""}`;
}
