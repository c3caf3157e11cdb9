/** Splits items, in order, into runs within these limits. An item that is over them by itself is a run of its own. */
export function* splitByBytes<Item>(
  all: Iterable<Item>,
  bytesOf: (item: Item) => number,
  { bytes, items = Infinity }: { bytes: number; items?: number },
): Generator<Item[]> {
  let [run, total]: [Item[], number] = [[], 0];
  for (const item of all) {
    if (run.length > 0 && (run.length === items || total + bytesOf(item) > bytes)) {
      yield run;
      [run, total] = [[], 0];
    }
    run.push(item);
    total += bytesOf(item);
  }
  if (run.length > 0) yield run;
}

/** The first items that fit into `bytes`. There is always one, so that a reader gets on. */
export function firstThatFit<Item>(all: Item[], bytesOf: (item: Item) => number, bytes: number): Item[] {
  const [first = []] = splitByBytes(all, bytesOf, { bytes });
  return first;
}

const READ = { bytes: 4 * 2 ** 20, items: 1000 };

/** Loads rows whose sizes are known, a few megabytes at a time, so that no one statement takes long. */
export async function loadBySize<Sized extends { bytes: number }, Row>(
  sizes: Sized[],
  load: (some: Sized[]) => Promise<Row[]>,
): Promise<Row[]> {
  return (
    await Array.fromAsync(
      splitByBytes(sizes, ({ bytes }) => bytes, READ),
      load,
    )
  ).flat();
}
